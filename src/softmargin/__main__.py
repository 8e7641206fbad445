"""`python -m softmargin`."""

from softmargin._cli import main

if __name__ == "__main__":
    main()
