#!/usr/bin/python3
"""signature.py sign|verify KEY < MESSAGE: DKIM by dkimpy, which shares no code with the filter."""
import base64
import subprocess
import sys
from pathlib import Path

import dkim

action, key = sys.argv[1], Path(sys.argv[2])
message = sys.stdin.buffer.read()
if action == "sign":
    subprocess.run(["openssl", "genrsa", "-traditional", "-out", key, "2048"], check=True)
    strictest = (b"simple", b"simple")
    header = dkim.sign(message, b"test", b"sender.test", key.read_bytes(), canonicalize=strictest)
    sys.stdout.buffer.write(header + message)
else:
    public = subprocess.check_output(["openssl", "rsa", "-in", key, "-pubout", "-outform", "DER"])
    record = b"v=DKIM1; p=" + base64.b64encode(public)
    print("pass" if dkim.verify(message, dnsfunc=lambda name, timeout: record) else "fail")
