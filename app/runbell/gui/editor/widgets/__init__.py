"""The fields and layouts that the pages of the editor are made of."""
