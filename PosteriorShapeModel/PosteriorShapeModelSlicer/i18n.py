"""`tr`, which marks visible text for translation. Import it as `_`, the name that Slicer's tools look for.

Names of nodes stay in English, since scripts find nodes by them.
"""

try:
    from slicer.i18n import tr
except ImportError:  # slicer-core, on which `psm` writes scenes

    def tr(text: str) -> str:
        return text


__all__ = ["tr"]
