"""`make image`: builds the image, and runs the compose file's commands in it.

It takes minutes and needs Docker or buildah, so `make test` does not collect it.
"""

import os
import secrets
import shutil
import subprocess

import pytest

from tests.support.compose import FILE, Containers, train_and_serve

# Read before the tests' own settings replace them.
MIRRORS = {
    name: os.environ.get(f"CORISK_{name}")
    for name in ("BASE_IMAGE", "PIP_INDEX_URL", "DEBIAN_MIRROR")
}


class InImage(Containers):
    """One container on the host's network stands for them all, and its folders for the volumes."""

    def __init__(self, *executor, container):
        super().__init__()
        self.executor, self.container = executor, container

    def inside(self, command, environment):
        variables = [f"{name}={value}" for name, value in environment.items()]
        return [*self.executor, self.container, "env", *variables, *command], dict(os.environ)


def has_docker_engine():
    return (
        shutil.which("docker")
        and not subprocess.run(["docker", "info"], capture_output=True).returncode
    )


@pytest.fixture
def containers(request):
    name = f"corisk-check-{secrets.token_hex(4)}"
    build = [f"--build-arg={key}={value}" for key, value in MIRRORS.items() if value]
    build += ["--tag", name, FILE.parent]

    def run(*command, undo):
        subprocess.run(command, check=True)
        request.addfinalizer(lambda: subprocess.run([command[0], *undo, name], check=True))

    if has_docker_engine():
        run("docker", "build", *build, undo=["rmi"])
        options = "--detach", "--init", "--network=host", "--cap-drop=ALL", f"--name={name}"
        run("docker", "run", *options, name, "sleep", "infinity", undo=["rm", "--force"])
        return InImage("docker", "exec", "--interactive", container=name)
    if not shutil.which("buildah"):
        pytest.fail("needs a Docker engine, or buildah")
    run("buildah", "bud", *build, undo=["rmi"])
    run("buildah", "from", "--pull-never", f"--name={name}", name, undo=["rm"])
    return InImage("buildah", "run", "--network=host", container=name)


def test_the_image_trains_and_serves_as_its_own_user(containers):
    assert containers.output("service", "id", "-u").strip() == "10001"
    train_and_serve(containers)
