"""Signals a command once it has begun to write a file: interrupt.py SIGNAL PATH COMMAND..."""

import glob
import signal
import subprocess
import sys
import time

number = signal.Signals[sys.argv[1]]
with subprocess.Popen(sys.argv[3:]) as process:
    while process.poll() is None and not glob.glob(sys.argv[2] + ".*"):
        time.sleep(0.01)
    process.send_signal(number)
sys.exit(process.returncode != -number)
