"""What needs a process of its own: exit, first imports, small stacks and failed allocation."""

import os
import subprocess
import sys

import pytest

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import grammarx as gx

def byte_vocabulary():
    return gx.Vocabulary([*(bytes([byte]) for byte in range(256)), None], [256])

def allowed(matcher):
    mask = np.zeros((1, 9), np.int32)
    matcher.fill_bitmask(mask)
    return bytes(byte for byte in range(256) if mask[0, byte // 32] >> byte % 32 & 1)

HOPELESS = gx.Regex(r"(?=(a|b)*a(a|b){30}$)(a|b)*b(a|b){30}")
"""

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")


def run(program):
    flags = ["-S", "-P"] if sys.flags.no_site else []  # as under the sanitizers
    done = subprocess.run(
        [sys.executable, *flags, "-c", PRELUDE + program],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_daemon_threads_in_the_kernel_do_not_spoil_the_exit():
    program = """
vocabulary = byte_vocabulary()
matchers = [gx.compile(gx.Regex("a+"), vocabulary).matcher()] * 8
logits, mask = np.zeros((8, 257), "f"), np.zeros((8, 9), "i")

def forever(call):
    while True:
        try:
            call()
        except gx.GrammarxError:
            pass

class SlowToGo:  # so that the threads ask for the GIL after the exit has begun
    def __del__(self, sleep=time.sleep):
        sleep(0.05)

for call in (
    lambda: gx.apply_bitmask(logits, mask),
    lambda: gx.fill_bitmasks(matchers, mask),
    lambda: gx.compile(HOPELESS, vocabulary, gx.Limits(max_work=2000)),
    lambda: gx.compile(HOPELESS, vocabulary),
    byte_vocabulary,
):
    threading.Thread(target=forever, args=[call], daemon=True).start()
sys.slow_to_go = SlowToGo()
time.sleep(0.1)
print("done")
"""
    assert run(program) == "done"


FORK = """
if not (child := os.fork()):
    signal.alarm(30)
    again()
    os._exit(0)
print(os.waitpid(child, 0)[1])
"""


@needs_fork
def test_fork_while_another_thread_imports_lark():
    program = """
threading.Thread(target=gx.Lark, args=['start: "a"']).start()
while "lark" not in sys.modules:
    time.sleep(0.001)
again = lambda: gx.Lark('start: "b"').matches("b")
"""
    assert run(program + FORK) == "0"


@needs_fork
def test_fork_while_another_thread_reads_a_tokenizer():
    program = """
from tokenizers import Tokenizer, decoders, models
tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1, "<eos>": 2}, []))
tokenizer.decoder = decoders.ByteLevel()
again = lambda: gx.Vocabulary.from_tokenizer(tokenizer, eos_ids=2)

is_reading, read = threading.Event(), gx.Vocabulary._read
def read_slowly(*arguments):
    is_reading.set()
    time.sleep(0.1)
    return read(*arguments)
gx.Vocabulary._read = read_slowly
threading.Thread(target=again).start()
assert is_reading.wait(30)
"""
    assert run(program + FORK) == "0"


def test_a_deep_expression_on_a_small_stack():
    program = """
from grammarx.engine import ir

class Deep:
    def _lower(self, target):
        expr = ir.literal(b"a")
        for _ in range(320):
            option = ir.either([expr, ir.literal(b"b")])
            expr = ir.repeat(ir.concat([option, ir.literal(b"c")]), 0, 1)
        return expr

def walk():
    matcher = gx.compile(Deep(), byte_vocabulary()).matcher(1000)
    first = allowed(matcher)
    print(first, matcher.accept(ord("a")), len(matcher.completion()), end=" ")
    print(ir.accepts(Deep()._lower(None), b"bc"))

threading.stack_size(96 << 10)
threading.Thread(target=walk).start()
"""
    assert run(program) == "b'abc' True 320 True"


@pytest.mark.skipif(
    sys.platform != "linux" or "san" in os.environ.get("LD_PRELOAD", ""),
    reason="needs an address-space limit, which sanitizers cannot run under",
)
def test_running_out_of_memory_leaves_the_tables_sound():
    program = """
import resource
text = "abcdefghijklm" * 80_000
vocabulary, refusals = byte_vocabulary(), 0
def attempt():
    constraint = gx.Choice([text, "z" + text]) | gx.Regex("x(a|b)*a(a|b){9}")
    matcher = gx.compile(constraint, vocabulary).matcher()
    return allowed(matcher), all(map(matcher.accept, text[:5000].encode())), allowed(matcher)

for megabytes in range(200):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), -1))
    try:
        result = attempt()
        break
    except MemoryError:
        refusals += 1
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
print(refusals > 2, result == attempt() == (b"axz", True, text[5000].encode()))
"""
    assert run(program) == "True True"
