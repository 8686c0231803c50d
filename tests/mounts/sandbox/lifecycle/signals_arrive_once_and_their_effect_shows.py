import os
import signal
import subprocess
import time

from prelude import same


def start(script):
    command = ["rootbound", "run", "--", "python3", "-uc", "import os, signal, time\n" + script]
    run = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0)
    same(run.stdout.readline(), "ready\n")
    return run


run = start(
    "signal.pthread_sigmask(signal.SIG_BLOCK, range(1, 20)); print('ready')\n"
    "while (got := signal.sigwait(range(1, 17))) != signal.SIGUSR2: print(int(got))"
)
for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1:
    for send in os.killpg, os.kill:
        send(run.pid, number)
        same(run.stdout.readline(), f"{int(number)}\n")
        time.sleep(0.05)
run.send_signal(signal.SIGUSR2)
same((run.stdout.read(), run.wait()), ("", 0))

# `run` hears of a stop only after the job was continued. Continuing it again could undo the next stop.
for _ in range(3):
    run = start(
        "wanted = signal.SIGCONT, signal.SIGUSR2\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, wanted); print('ready')\n"
        "while signal.sigwait(wanted) == signal.SIGCONT: print('continued')"
    )
    run.send_signal(signal.SIGSTOP)
    os.waitpid(run.pid, os.WUNTRACED)
    for number in signal.SIGTSTP, signal.SIGCONT:
        os.killpg(run.pid, number)
        time.sleep(0.05)
    same(run.stdout.readline(), "continued\n")
    run.send_signal(signal.SIGUSR2)
    same((run.stdout.read(), run.wait()), ("", 0))

run = start("print('ready'); time.sleep(60)")
run.send_signal(signal.SIGTSTP)
same(os.WSTOPSIG(os.waitpid(run.pid, os.WUNTRACED)[1]), signal.SIGTSTP)
run.send_signal(signal.SIGCONT)
run.terminate()
same(run.wait(), -signal.SIGTERM)
same(start("print('ready'); os.kill(os.getpid(), signal.SIGSEGV)").wait(), -signal.SIGSEGV)
