"""Opening a checkpoint's config, tokeniser and weights, and refusing one that cannot score text."""

import os
import pickle
import re
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from rescoring.errors import InputError
from rescoring.runtime.devices import torch_device
from rescoring.storage.files import checksum

CHOOSE_ANOTHER = "give a causal or a sequence-to-sequence language model"
NON_LM_ARCHITECTURE = re.compile(r"(Classification|QuestionAnswering|MultipleChoice|EncoderModel)$")
SOFT_CAP_KEY = re.compile(r"(final_|output_)?logits?_soft_?cap(ping)?")
HEADS = {"AutoModel": "encoder", "AutoModelForSequenceClassification": "regression head"}
LARGE_PARAMETER_COUNT = 500_000_000


def precision_for(device: torch.device, parameter_count: int) -> Any:
    """Return the dtype to load a model in, where "auto" is that of its checkpoint."""
    is_large = parameter_count >= LARGE_PARAMETER_COUNT
    return "auto" if device.type == "cuda" and is_large else torch.float32


class Checkpoint:
    """A Hugging Face model's files. Opening them runs none of the model's own code.

    Args:
        name: A folder, or a model's name on the hub. Only its config is read at first, into the
            attribute `config`.
        auto_class: The class of transformers that loads it. By default, a language model's.
        prefix: What stands before its name in messages.
    """

    def __init__(self, name: str, auto_class: str | None = None, prefix: str = "hf:") -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        # Given only pytorch_model.bin, transformers asks an outside service to convert it.
        os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
        self.name = name
        self.prefix = prefix
        path = Path(name)
        is_local = path.exists() or path.is_absolute() or name.startswith(".")
        if is_local and not path.is_dir():
            raise self.error("no such folder; give the one that holds the model's config.json")
        self.config = self._from_pretrained("AutoConfig", "check the name")
        self._auto_class = auto_class or self._choose_auto_class()

    def error(self, problem: str) -> InputError:
        """Return an error that names this model and states `problem`."""
        return InputError(f"{self.prefix}{self.name}: {problem}")

    def version(self) -> list[str]:
        """Return what identifies the contents: a folder's checksums, or the hub's commit."""
        files = sorted(path for path in Path(self.name).glob("*") if path.is_file())
        if files:
            return [checksum(path) for path in files]
        config_file = transformers.utils.cached_file(self.name, "config.json")
        return [self.name, Path(config_file).parent.name]

    def file(self, name: str) -> Path | None:
        """Return one of the model's own files by its relative name, or None if it has none."""
        if ".." in Path(name).parts or Path(name).is_absolute():
            return None
        try:
            path = transformers.utils.cached_file(self.name, name)
        except OSError:
            return None
        return path and Path(path)

    def text_config(self, side: str) -> Any:
        """Return the config of one `side`, "encoder" or "decoder", which may be nested."""
        config = getattr(self.config, side, None) or self.config
        return getattr(config, "text_config", None) or config

    def max_length(self, side: str) -> int | None:
        """Return the most tokens that the "encoder" or "decoder" reads, or None for no limit."""
        config = self.text_config(side)
        keys = (f"max_{side}_position_embeddings", "max_position_embeddings", "max_seq_len")
        for key in keys:
            limit = getattr(config, key, None)
            if limit and limit > 0:  # XLNet's is -1
                return limit
        return None

    @property
    def caps_logits(self) -> bool:
        """Whether the model soft-caps its logits before the softmax, as Gemma 2 does."""
        settings = self.text_config("decoder").to_dict()
        return any(value for key, value in settings.items() if SOFT_CAP_KEY.fullmatch(key))

    def load_tokenizer(self) -> Any:
        """Return the model's tokeniser, or raise an InputError if its files are missing."""
        remedy = "save the tokeniser's files beside the model's"
        tokenizer = self._from_pretrained("AutoTokenizer", remedy)
        # Without the files, transformers makes one that knows little but special tokens.
        if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
            raise self.error(f"has no tokeniser; {remedy}")
        return tokenizer

    def load_model(self, device: str = "cpu", tokens: float = 0) -> Any:
        """Return the model in eval mode, on a `device` that suits a job of this many `tokens`.

        It is in float32, unless it is large and on a GPU, where it keeps its own precision.
        """
        parameter_count = 0 if device == "cpu" else self._parameter_count()
        target = torch_device(device, tokens * parameter_count)
        model, loading_info = self._from_pretrained(
            self._auto_class,
            "check that its weights are complete and belong with its config.json",
            dtype=precision_for(target, parameter_count),
            weights_only=True,
            attn_implementation=None,  # a config can name a kernel to download and run
            output_loading_info=True,
        )
        parameters = dict(model.named_parameters(remove_duplicate=False))
        missing = sorted(parameters.keys() & loading_info["missing_keys"])
        if self._auto_class == "AutoModel":  # embeddings do not use it
            missing = [name for name in missing if not name.startswith("pooler.")]
        if missing:
            head = HEADS.get(self._auto_class, "language-model head")
            raise self.error(
                f"has no weights for {missing[0]}, so its scores would be random; "
                f"give a whole checkpoint, with its {head}"
            )
        return model.eval().to(target)

    def _parameter_count(self) -> int:
        """Without reading or allocating the weights."""
        auto_class = getattr(transformers, self._auto_class)
        with suppress(ValueError), torch.device("meta"):  # loading will say what is wrong
            options = {"trust_remote_code": False, "attn_implementation": None}
            return auto_class.from_config(deepcopy(self.config), **options).num_parameters()
        return 0

    def _choose_auto_class(self) -> str:
        """Return the name of the class that loads the model, or refuse the model."""
        family = self.config.model_type
        for architecture in self.config.architectures or []:
            if NON_LM_ARCHITECTURE.search(architecture):
                raise self.error(
                    f"a {architecture} has no language-model head; "
                    f"name it with qe:, or {CHOOSE_ANOTHER}"
                )
        if self.config.is_encoder_decoder:
            if family in modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES:
                return "AutoModelForSeq2SeqLM"
        elif self._is_masked():
            raise self.error(
                "is a masked language model or an encoder, which sees the words that it would "
                f"predict; name it with mlm: or embed:, or {CHOOSE_ANOTHER}"
            )
        elif family in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
            return "AutoModelForCausalLM"
        elif family in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
            return "AutoModelForImageTextToText"
        raise self.error(f"a {family} model does not predict text from text; {CHOOSE_ANOTHER}")

    def _is_masked(self) -> bool:
        is_decoder = any(getattr(self.config, key, False) for key in ("is_decoder", "causal"))
        has_masked_lm = self.config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
        return has_masked_lm and not is_decoder

    def _from_pretrained(self, auto_class: str, remedy: str, **options: Any) -> Any:
        """Load with this class of transformers. On failure, say why and suggest `remedy`."""
        try:
            return getattr(transformers, auto_class).from_pretrained(
                self.name, trust_remote_code=False, **options
            )
        except pickle.UnpicklingError as error:
            raise self.error(
                "its pytorch_model.bin is damaged, or holds objects that could run code; "
                "give a copy that has only tensors"
            ) from error
        except MemoryError:
            raise
        except Exception as error:  # each library that reads one of its files has its own kinds
            if "trust_remote_code" in str(error):
                raise self.error(
                    "needs code of its own, which is never run; "
                    "give a model of a family that transformers has"
                ) from error
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            raise self.error(f"{reason.rstrip('.')}; {remedy}") from error
