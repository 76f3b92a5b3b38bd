"""Finds a pretrained model's files, and downloads those that are on the Hugging Face Hub."""

import contextlib
import dataclasses
from pathlib import Path

from jaxslt.errors import JaxsltError, listing

CONFIG = "config.json"
_ADAPTER = "adapter_config.json"


class _NotInCache(Exception):
    """The Hub did not answer, and its cache lacks the file."""


@dataclasses.dataclass(frozen=True)
class ModelSource:
    """A folder, or one revision of a model on the Hub.

    Attributes:
        location: the folder's absolute path, or the model's name.
        revision: a commit, a branch or a tag. None is the main branch, or a folder.
    """

    location: str
    revision: str | None = None

    @classmethod
    def named(cls, value: str) -> "ModelSource":
        """Read the value of `model.pretrained`: an absolute path, NAME, or NAME@REVISION."""
        if Path(value).is_absolute():
            return cls(value)
        name, _, revision = value.partition("@")
        return cls(name, revision or None)

    @property
    def is_folder(self) -> bool:
        return Path(self.location).is_absolute()

    @property
    def name(self) -> str:
        """What a model calls its source. It does not tell where a folder is."""
        return Path(self.location).name if self.is_folder else self.location

    def pinned(self) -> "ModelSource":
        """Return the source at today's commit, so that all of its files belong together."""
        if self.is_folder:
            return self
        return ModelSource(self.location, self.file(CONFIG).parent.name)  # The cache's layout.

    def file(self, *names: str) -> Path:
        """Return the local path of the first of these files that the model has."""
        unreached = None
        for name in names:
            try:
                if path := self._find(name):
                    return path
            except _NotInCache as error:
                unreached = error  # Another of the files may be in the cache.
        if unreached:
            raise self._unreachable(unreached) from unreached
        raise JaxsltError(
            f"model.pretrained: {self.location} has no {listing(names).replace(', ', ' or ')}. "
            "It must hold a model and its SentencePiece tokenizer, as Transformers saves them. "
            "ByT5, which has no such tokenizer, is not supported."
        )

    def optional_file(self, name: str) -> Path | None:
        """Return the local path of a file that most models lack, or None."""
        with contextlib.suppress(_NotInCache):
            return self._find(name)
        return None

    def require_no_adapter(self) -> None:
        """Refuse a LoRA adapter. Transformers applies it, so the weights alone would mislead."""
        if self.optional_file(_ADAPTER):
            raise JaxsltError(
                f"model.pretrained: {self.location} has a LoRA adapter ({_ADAPTER}), which jaxslt "
                "cannot apply. Merge it with PEFT's `merge_and_unload()`, and save that model and "
                "its tokenizer in a new folder."
            )

    def _find(self, name: str) -> Path | None:
        if not self.is_folder:
            return self._download(name)
        folder = Path(self.location)
        if not folder.is_dir():
            raise JaxsltError(f"model.pretrained: {folder} is not a folder. Check the path.")
        return folder / name if (folder / name).is_file() else None

    def _download(self, name: str) -> Path | None:
        try:
            from huggingface_hub import errors, hf_hub_download
        except ImportError as error:
            raise JaxsltError(
                f'To download {self.location}, install the extra: pip install ".[pretrained]".'
            ) from error
        try:
            return Path(hf_hub_download(self.location, name, revision=self.revision))
        except errors.LocalEntryNotFoundError as error:
            raise _NotInCache(error.__cause__ or error) from error
        except errors.EntryNotFoundError:
            return None
        except errors.RevisionNotFoundError as error:
            raise JaxsltError(
                f"model.pretrained: {self.location} has no revision {self.revision}."
            ) from error
        except errors.GatedRepoError as error:
            raise JaxsltError(
                f"model.pretrained: {self.location} is gated. Ask for access on its page on the "
                "Hugging Face Hub, and then run `hf auth login`."
            ) from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise JaxsltError(
                f"model.pretrained: {self.location} is neither a folder nor a model on the "
                "Hugging Face Hub. Check its spelling. A private model needs `hf auth login`."
            ) from error
        except Exception as error:  # Each of the Hub's transports has its own errors.
            raise self._unreachable(error) from error

    def _unreachable(self, error: Exception) -> JaxsltError:
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        return JaxsltError(
            f"model.pretrained: could not download {self.location} from the Hugging Face Hub "
            f"({cause}). Check its name and the network, and run the command again. Or name a "
            "folder that holds the model."
        )
