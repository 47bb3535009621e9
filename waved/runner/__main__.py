import sys

from waved.core.inherited_descriptors import close_descriptors_from
from waved.runner.runner import Runner

# A traa.sh shell hands down the server's sockets and other panes' terminals.
close_descriptors_from(3)
Runner(sys.argv[1]).run()
