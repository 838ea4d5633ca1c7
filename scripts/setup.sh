# Sourced by the other scripts: makes .venv, installs missing system packages, and starts pytest.
# It writes only to standard error, so that the output of what follows stays clean.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${VENV:-$root/.venv}

# What Qt needs, as library=package. Libraries are checked, since package names vary by release.
qt_libraries=(
    libglib-2.0.so.0=libglib2.0-0 libbrotlidec.so.1=libbrotli1 libgssapi_krb5.so.2=libgssapi-krb5-2
    libEGL.so.1=libegl1 libGL.so.1=libgl1 libfontconfig.so.1=libfontconfig1
    libxkbcommon.so.0=libxkbcommon0 libdbus-1.so.3=libdbus-1-3
    libxcb-cursor.so.0=libxcb-cursor0 libxcb-icccm.so.4=libxcb-icccm4
    libxcb-keysyms.so.1=libxcb-keysyms1 libxcb-shape.so.0=libxcb-shape0
    libxkbcommon-x11.so.0=libxkbcommon-x11-0 libSM.so.6=libsm6
)

say() { echo "runbell: $*" >&2; }

install_packages() {
    [ $# -gt 0 ] || return 0
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    say "installing these system packages: $*"
    if ! { "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "$@"; } </dev/null >&2; then
        say "that failed. To do it by hand: sudo apt-get install $*"
    fi
}

# need_system [COMMAND=PACKAGE...]: on Debian or Ubuntu, Qt's libraries and these commands.
# A package that has no command is named by one of its paths.
need_system() {
    command -v apt-get >/dev/null || return 0
    local missing=() known pair
    known=$(/sbin/ldconfig -p)
    for pair in "${qt_libraries[@]}"; do
        [[ $known == *"${pair%=*} "* ]] || missing+=("${pair#*=}")
    done
    for pair in "$@"; do
        command -v "${pair%=*}" >/dev/null || [[ $pair == /* && -e ${pair%=*} ]] ||
            missing+=("${pair#*=}")
    done
    [ -n "$(find /usr/share/fonts -name '*.[ot]tf' -print -quit 2>/dev/null)" ] ||
        missing+=(fonts-dejavu-core)
    [ -x "$venv/bin/python" ] || find_python >/dev/null || missing+=(python3 python3-venv)
    install_packages "${missing[@]}"
}

find_python() {
    local python
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
        if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

# need_venv [EXTRA]: install the project, again whenever pyproject.toml has changed.
need_venv() {
    local python stamp=$venv/installed${1:+-$1}.toml
    cmp -s "$root/pyproject.toml" "$stamp" && return
    if [ ! -x "$venv/bin/pip" ]; then
        python=$(find_python) || { say "Python 3.11 or later is needed, with venv."; exit 1; }
        say "making a virtual environment in $venv"
        "$python" -m venv "$venv"
    fi
    say "installing Python packages"
    "$venv/bin/python" -m pip install --quiet --editable "$root${1:+[$1]}" </dev/null >&2
    cp "$root/pyproject.toml" "$stamp"
}

# run_tests [ARGUMENT...]: become pytest. tests/processes.py chooses the number of processes.
run_tests() {
    # Under PYTHONDONTWRITEBYTECODE, each Runbell that a test starts would compile itself anew.
    "$venv/bin/python" -m compileall -q "$root/app"
    exec "$venv/bin/python" -m pytest --numprocesses=auto --dist=worksteal "$@"
}
