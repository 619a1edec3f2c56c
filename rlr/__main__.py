import sys

from rlr.cli.main import main

sys.exit(main())
