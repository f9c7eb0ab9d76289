"""Runs a sentence model from the hub or a folder, through ONNX Runtime. No text leaves the machine."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint
from umbel.core.threads import map_in_threads
from umbel.steps.texts.vector_cache import remembered

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # the quickest first
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_MOST_TOKENS, _MOST_CHARACTERS, _TEXTS_IN_A_BLOCK = 128, 2000, 1000
_TEXTS_LOOKED_AT, _KNOWN_WORDS, _READABLE_TEXTS = 500, 0.5, 0.75


@dataclass(frozen=True)
class SentenceModel:
    name: str
    revision: str  # the hub's commit, or for a folder the digest of its files
    folder: Path

    def vectors(self, texts: Sequence[str]) -> Floats:
        return remembered(f"{self.name}@{self.revision}", [text[:_MOST_CHARACTERS] for text in texts], self._embedded)

    def knows_the_words_of(self, texts: Sequence[str]) -> bool:
        """An English model's tokenizer has most English words whole, and cuts those of other languages to pieces."""
        shares = []
        for text in texts[:: 1 + len(texts) // _TEXTS_LOOKED_AT]:
            words = [word for word in text[:_MOST_CHARACTERS].split()[:40] if word.isalpha() and len(word) > 2]
            encodings = self._tokenizer.encode_batch(words, add_special_tokens=False)
            shares += [np.mean([len(encoding.ids) == 1 for encoding in encodings])] if words else []
        return bool(shares) and bool(np.mean(np.array(shares) >= _KNOWN_WORDS) >= _READABLE_TEXTS)

    def _embedded(self, texts: Sequence[str]) -> Floats:
        """One at a time: a quantised network scales a batch as a whole, so a text's vector would depend on the rest."""
        session, tokenizer, pooling = self._session, self._tokenizer, self.folder / _POOLING
        takes_first = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        wanted, outputs = ([own.name for own in side] for side in (session.get_inputs(), session.get_outputs()))
        output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

        def vector(text: str) -> Floats:
            ids = np.array([tokenizer.encode(text).ids], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            states = np.atleast_2d(session.run([output], {name: inputs[name] for name in wanted})[0][0])
            return np.asarray(states[0] if takes_first else states.mean(axis=0))

        vectors: list[Floats] = []
        for start in range(0, len(texts), _TEXTS_IN_A_BLOCK):
            progress.stage(f"Embedding the texts: {start:,} of {len(texts):,}")
            vectors += map_in_threads(vector, texts[start : start + _TEXTS_IN_A_BLOCK])
        return np.array(vectors)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer, Truncation

        try:
            tokenizer = Tokenizer.from_file(str(self.folder / _TOKENIZER))
        except Exception as error:  # The library raises no narrower class.
            raise _unusable(self.name, f"Its {_TOKENIZER} cannot be read: {shorten(str(error), 120)}") from None
        tokenizer.truncation, tokenizer.padding = Truncation(_MOST_TOKENS), None
        return tokenizer.compile()

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            session = onnxruntime.InferenceSession(_network_in(self.folder), options, ["CPUExecutionProvider"])
        except Exception as error:  # Likewise.
            raise _unusable(self.name, f"Its network cannot be read: {shorten(str(error), 120)}") from None
        if not {own.name for own in session.get_inputs()} <= {"input_ids", "attention_mask", "token_type_ids"}:
            raise _unusable(self.name, "Its network is no encoder of sentences.")
        return session


def sentence_model(name: str, offline: bool = False, revision: str | None = None) -> SentenceModel:
    """With a `revision`, that very one or an error."""
    if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        remedy = 'Install it with: pip install ".[embeddings]"'
        raise UmbelError("Sentence models need the extra embeddings.", "embed", remedy)
    if not (folder := Path(name).expanduser()).is_dir():
        folder = _snapshot(name, offline, revision)
        return SentenceModel(name, folder.name, folder)
    if not (network := _network_in(folder)) or not (folder / _TOKENIZER).is_file():
        raise _unusable(name, f"It needs {_TOKENIZER} and model.onnx.")
    digest = hashlib.sha256((folder / _TOKENIZER).read_bytes())
    with network.open("rb") as file:
        found = hashlib.file_digest(file, lambda: digest).hexdigest()
    if revision not in (None, found):
        raise _unusable(name, "Its files have changed since the topics were fitted.")
    return SentenceModel(name, found, folder)


def _snapshot(name: str, offline: bool, revision: str | None) -> Path:
    """The hub is asked only for what its cache lacks."""
    import huggingface_hub as hub

    try:
        cached = hub.try_to_load_from_cache(name, _TOKENIZER, revision=revision)
        if isinstance(cached, str) and _network_in(Path(cached).parent):
            return Path(cached).parent
        if offline:
            raise _unusable(name, Hint("It has not been downloaded, and {offline} is set."))
        files = hub.list_repo_files(name, revision=revision)
        if not (networks := [own for own in _NETWORKS if own in files]) or _TOKENIZER not in files:
            raise _unusable(name, f"The hub has no {_TOKENIZER} and ONNX file for it.")
        progress.note(f"Downloading the sentence model {name}. This happens once, and no text is sent.")
        needed = [_TOKENIZER, _POOLING, f"{networks[0]}*"]  # A large network keeps its weights beside it.
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=needed))
    except UmbelError:
        raise
    except Exception as error:  # The hub's errors and its HTTP client's share no narrower class.
        reason = shorten(str(error).partition("\n")[0], 120)
        raise _unusable(name, f"It is no folder, and the hub did not give it: {reason}") from None


def _network_in(folder: Path) -> Path | None:
    return next((folder / name for name in _NETWORKS if (folder / name).is_file()), None)


def _unusable(name: str, reason: str) -> UmbelError:
    return UmbelError(f"Cannot use the sentence model {shorten(name, 80)}.", "embed", reason)
