"""`python -m splicewood` is the `splicewood` command."""

from splicewood.app.cli import main

raise SystemExit(main())
