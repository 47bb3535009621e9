import os
import subprocess
import sys

SCRIPT = """
import os
from waved.core.inherited_descriptors import close_descriptors_from

del os.closerange
close_descriptors_from(3)
print(*sorted(map(int, os.listdir("/dev/fd"))))
"""


def test_open_descriptors_are_closed_without_iterating_over_a_range():
    pipe = os.pipe()
    try:
        output = subprocess.check_output([sys.executable, "-c", SCRIPT], pass_fds=pipe, text=True)
    finally:
        for descriptor in pipe:
            os.close(descriptor)
    # The listing itself opens descriptor 3.
    assert output == "0 1 2 3\n"
