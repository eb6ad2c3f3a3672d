"""`python -m nucleonym.cli`, for when the command is not on the path."""

from nucleonym.cli import main

if __name__ == "__main__":
    main()
