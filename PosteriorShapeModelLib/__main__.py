"""`python -m PosteriorShapeModelLib` is `psm`; Slicer starts long work this way."""

import sys

from .cli.main import main

if __name__ == "__main__":
    sys.exit(main())
