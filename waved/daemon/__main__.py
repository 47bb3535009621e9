import sys

from waved.daemon.main import main

sys.exit(main())
