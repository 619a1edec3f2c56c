import sys

from rlr.cli._main import main

sys.exit(main())
