"""Finds a pretrained model's files, and downloads those that are on the Hugging Face Hub."""

import dataclasses
from pathlib import Path

from jaxslt.errors import JaxsltError, listing

CONFIG = "config.json"


@dataclasses.dataclass(frozen=True)
class Source:
    """A folder, or one revision of a model on the Hub.

    Attributes:
        location: the folder's absolute path, or the model's name.
        revision: a commit, a branch or a tag. None is the main branch, or a folder.
    """

    location: str
    revision: str | None = None

    @classmethod
    def named(cls, value: str) -> "Source":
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

    def pinned(self) -> "Source":
        """Return the source at today's commit, so that all of its files belong together."""
        if self.is_folder:
            return self
        return Source(self.location, self.file(CONFIG).parent.name)  # The cache's layout.

    def file(self, *names: str) -> Path:
        """Return the local path of the first of these files that the model has."""
        if not self.is_folder:
            return self._download(names)
        folder = Path(self.location)
        if not folder.is_dir():
            raise JaxsltError(f"model.pretrained: {folder} is not a folder. Check the path.")
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise self._lacks(names)

    def _lacks(self, names: tuple[str, ...]) -> JaxsltError:
        return JaxsltError(
            f"model.pretrained: {self.location} has no {listing(names).replace(', ', ' or ')}. "
            "It must hold a model and its tokenizer, as Transformers saves them."
        )

    def _download(self, names: tuple[str, ...]) -> Path:
        try:
            from huggingface_hub import errors, hf_hub_download
        except ImportError as error:
            raise JaxsltError(
                f'To download {self.location}, install the extra: pip install ".[pretrained]".'
            ) from error
        unreached = None
        for name in names:
            try:
                return Path(hf_hub_download(self.location, name, revision=self.revision))
            except errors.LocalEntryNotFoundError as error:
                unreached = error  # Another of the files may be in the cache.
            except errors.EntryNotFoundError:
                continue
            except errors.RevisionNotFoundError as error:
                raise JaxsltError(
                    f"model.pretrained: {self.location} has no revision {self.revision}."
                ) from error
            except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
                raise JaxsltError(
                    f"model.pretrained: {self.location} is neither a folder nor a model on the "
                    "Hugging Face Hub. Check its spelling. A private model needs `hf auth login`."
                ) from error
            except OSError as error:
                raise self._unreachable(error) from error
        raise self._lacks(names) if unreached is None else self._unreachable(unreached)

    def _unreachable(self, error: BaseException) -> JaxsltError:
        cause = " ".join(str(error.__cause__ or error).split())[:160]
        return JaxsltError(
            f"model.pretrained: could not download {self.location} from the Hugging Face Hub "
            f"({cause}). Check its name and the network, or name a folder that holds the model."
        )
