import sys

from FocusPoseLib.cli import main

if __name__ == "__main__":
    sys.exit(main())
