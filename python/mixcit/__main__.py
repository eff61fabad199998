"""`python -m mixcit` is the `mixcit` command."""

import sys

from mixcit.cli import main

sys.exit(main())
