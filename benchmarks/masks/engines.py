"""One adapter per engine, each on one thread and with its fastest calls.

`compile(case)` gives a function that starts a sequence. A sequence is (fill, arguments, accept,
is_complete): the timing loop calls `fill(*arguments)` and `accept(token)` with nothing in between.
An engine refuses a case by raising.
"""

import json
import os

import numpy as np

import grammarx as gx

os.environ["RAYON_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"


class Engine:
    package = ""
    kinds = ("json_schema", "lark", "regex")

    def __init__(self, vocabulary):
        self.mask = np.zeros((1, -(-vocabulary.size // 32)), np.int32)
        self.eos = vocabulary.eos_ids[0]
        self.texts = {i: text for i, text in enumerate(vocabulary.token_bytes) if text}


class Grammarx(Engine):
    package = "grammarx"
    kinds = (*Engine.kinds, "llguidance", "structural_tag")

    def __init__(self, vocabulary):
        super().__init__(vocabulary)
        # Built again, so that its set-up is timed like the others'.
        self.vocabulary = gx.Vocabulary(
            vocabulary.token_bytes, vocabulary.eos_ids, vocabulary.special
        )

    def compile(self, case):
        if case.kind == "json_schema":
            constraint = gx.JsonSchema(case.source)
        elif case.kind == "regex":
            constraint = gx.Regex(case.source)
        elif case.kind == "llguidance":
            constraint = gx.Lark(case.source, dialect="llguidance")
        elif case.kind == "structural_tag":
            constraint = gx.StructuralTag(case.source)
        else:
            constraint = gx.Lark(case.path or case.source, **case.options)
        automaton = gx.compile(constraint, self.vocabulary)

        def start():
            matcher = automaton.matcher(case.max_tokens)
            return matcher.fill_bitmask, (self.mask, 0), matcher.accept, lambda: matcher.is_complete

        return start


class Llguidance(Engine):
    package = "llguidance"
    kinds = (*Engine.kinds, "llguidance")

    def __init__(self, vocabulary):
        import llguidance

        super().__init__(vocabulary)

        class Tokenizer:
            eos_token_id = self.eos
            bos_token_id = None
            tokens = tuple(t or b"\xff<%d>" % i for i, t in enumerate(vocabulary.token_bytes))

            def __call__(self, text):
                return vocabulary.encode(text)

        self.library = llguidance
        self.tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(Tokenizer()))

    def compile(self, case):
        matchers = self.library.LLMatcher
        if case.kind == "json_schema":
            grammar = matchers.grammar_from_json_schema(case.source)
        elif case.kind == "regex":
            grammar = matchers.grammar_from_regex(case.source)
        else:
            grammar = matchers.grammar_from_lark(case.source_from_start)
        matcher = matchers(self.tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        arguments = (self.mask.ctypes.data, self.mask.nbytes)

        def start():
            # Resetting keeps its lazily built lexer. An error cannot be reset.
            nonlocal matcher
            if matcher.is_error() or not matcher.reset():
                matcher = matchers(self.tokenizer, grammar, log_level=0)
            fill = matcher.unsafe_compute_mask_ptr
            return fill, arguments, matcher.consume_token, matcher.is_accepting

        return start


class Xgrammar(Engine):
    package = "xgrammar"
    kinds = (*Engine.kinds, "structural_tag")

    def __init__(self, vocabulary):
        import torch
        import xgrammar

        super().__init__(vocabulary)
        texts = [text or b"" for text in vocabulary.token_bytes]
        info = xgrammar.TokenizerInfo(texts, stop_token_ids=[self.eos])
        self.library = xgrammar
        self.compiler = xgrammar.GrammarCompiler(info, max_threads=1)
        self.tensor = torch.from_numpy(self.mask)

    def compile(self, case):
        if case.kind == "json_schema":
            grammar = self.compiler.compile_json_schema(json.dumps(case.source), strict_mode=False)
        elif case.kind == "regex":
            grammar = self.compiler.compile_regex(case.source)
        elif case.kind == "structural_tag":
            grammar = self.compiler.compile_structural_tag(case.source)
        else:
            grammar = self.compiler.compile_lark(case.source_from_start)

        def start():
            matcher = self.library.GrammarMatcher(grammar)
            fill, accept = matcher.fill_next_token_bitmask, matcher.accept_token
            return fill, (self.tensor,), accept, lambda: accept(self.eos)

        return start


class Glrmask(Engine):
    package = "glrmask"

    def __init__(self, vocabulary):
        import glrmask

        super().__init__(vocabulary)
        self.grammars = glrmask.Grammar
        self.vocabulary = glrmask.Vocab.from_id_to_bytes(self.texts)

    def compile(self, case):
        if case.kind == "json_schema":
            grammar = self.grammars.from_json_schema(case.source)
        elif case.kind == "regex":
            grammar = self.grammars.from_lark("start: /" + case.source.replace("/", r"\/") + "/")
        else:
            grammar = self.grammars.from_lark(case.source_from_start)
        constraint = grammar.compile(self.vocabulary)

        def start():
            state = constraint.start()
            return state.fill_mask, (self.mask[0],), state.commit_token, state.is_accepting

        return start


class OutlinesCore(Engine):
    package = "outlines-core"
    kinds = ("regex",)

    def __init__(self, vocabulary):
        import outlines_core

        super().__init__(vocabulary)
        ids = {}
        for token, text in self.texts.items():
            ids.setdefault(text, []).append(token)
        self.library = outlines_core
        self.vocabulary = outlines_core.Vocabulary(self.eos, ids)

    def compile(self, case):
        index = self.library.Index(case.source, self.vocabulary)
        arguments = (self.mask.ctypes.data, self.mask.size, 4)

        def start():
            guide = self.library.Guide(index)

            def accept(token):
                return guide.advance(token, False)

            return guide.write_mask_into, arguments, accept, guide.is_finished

        return start


ENGINES = {e.package: e for e in (Grammarx, Llguidance, Glrmask, Xgrammar, OutlinesCore)}
