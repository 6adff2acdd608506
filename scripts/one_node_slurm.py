"""Run a command beside a private one-node Slurm on loopback: python scripts/one_node_slurm.py COMMAND...

Needs Debian's slurmctld, slurmd, slurm-client and munge. Its key, state and sockets live in a temporary folder.
"""

import getpass
import ipaddress
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

CONFIG = """\
ClusterName=sayso
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
# A requeued job waits until its old credential has expired.
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
KillWait=2
NodeName={host} NodeAddr={address} CPUs=2 RealMemory=8000
# One CPU, so that jobs run one after another. The other is for an allocation that submits them.
PartitionName=main Nodes=ALL Default=YES MaxCPUsPerNode=1 MaxTime=INFINITE State=UP
PartitionName=interactive Nodes=ALL MaxTime=INFINITE State=UP
"""


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.1)
    return found


@contextmanager
def one_node_slurm():
    """Yields the environment variables that point Slurm's commands at the cluster."""
    host = socket.gethostname().partition(".")[0]
    address = socket.gethostbyname(host)  # where the daemons listen
    if not ipaddress.ip_address(address).is_loopback:
        raise RuntimeError(f"{host} resolves to {address}. Give it a loopback address in /etc/hosts.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o711)  # munge wants a socket that everyone can reach
        (folder / "spool").mkdir()
        config = CONFIG.format(host=host, address=address, ports=_free_ports(), user=getpass.getuser(), folder=folder)
        (folder / "slurm.conf").write_text(config)
        variables = {"SLURM_CONF": str(folder / "slurm.conf")}
        env = os.environ | variables | {"PATH": os.environ["PATH"] + ":/usr/sbin"}
        log = stack.enter_context((folder / "daemons.log").open("w"))

        def start(*command):
            # In a session of its own, so that Ctrl-C leaves it there to cancel the jobs.
            daemon = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        def ask(*command):
            return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()

        try:
            subprocess.run(["mungekey", f"--keyfile={folder}/munge.key-file"], env=env, check=True)
            files = [f"--{name}={folder}/munge.{name}" for name in ("socket", "key-file", "pid-file", "seed-file")]
            start("munged", "--foreground", *files)
            wait_until((folder / "munge.socket").exists, "munged", 30)
            start("slurmctld", "-D")
            start("slurmd", "-D")
            wait_until(lambda: ask("sinfo", "--noheader", "--partition=main", "--format=%t") == "idle", "the node", 60)
        except TimeoutError as error:
            error.add_note((folder / "daemons.log").read_text())
            raise
        try:
            yield variables
        finally:
            ask("scancel", "--me")
            wait_until(lambda: not ask("squeue", "--noheader"), "the jobs to end")


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with one_node_slurm() as variables:
        status = subprocess.call(sys.argv[1:], env=os.environ | variables)
    sys.exit(status)
