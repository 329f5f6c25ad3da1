"""`python -m wherry`, which is the `wherry` command."""

import sys

from wherry._command import main

if __name__ == "__main__":
    sys.exit(main())
