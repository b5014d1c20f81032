"""docker-compose.yml's own commands and environment, run as local processes."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.commands import corisk
from tests.support.machine import free_port, lacking
from tests.support.patients import generate, records
from tests.support.postgres import postgres_server
from tests.support.server import running

from tests.support.compose import FILE, LocalProcesses, train_and_serve


def compose():
    """A Docker client may lack the plugin, and Debian's docker-compose 1 cannot read the file."""
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            answer = subprocess.run([*command, "version"], capture_output=True, check=False)
            if b"Docker Compose" in answer.stdout:
                return command
    return lacking("docker-compose")


def test_compose_accepts_the_file_and_publishes_on_loopback_only():
    command = [*compose(), "--file", FILE, "config"]
    services = yaml.safe_load(subprocess.check_output(command))["services"].values()
    assert [port["host_ip"] for each in services for port in each.get("ports", ())] == [
        "127.0.0.1"
    ] * 2


def test_the_stack_trains_and_serves(tmp_path):
    train_and_serve(LocalProcesses(tmp_path))
