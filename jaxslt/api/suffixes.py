"""Refuses an output whose suffix promises another format than the one that would be written."""

from pathlib import Path
from typing import NamedTuple

from jaxslt.errors import JaxsltError


class Format(NamedTuple):
    """What a command writes: its name in messages, and its suffixes, the usual one first."""

    name: str
    suffixes: tuple[str, ...]


MODEL = Format("a safetensors file", (".safetensors",))
ONNX = Format("an ONNX file", (".onnx",))
PAGE = Format("an HTML page", (".html", ".htm"))
LINES = Format("ids and sentences", (".txt", ".tsv", ".csv"))

# Any other suffix, such as .bin, .model or .dev, promises nothing.
_SUFFIXES_OF = {
    "ONNX": ".onnx .ort",
    "PyTorch": ".pt .pth .pt2 .ptl .pte .torchscript",
    "TensorFlow or Keras": ".pb .tflite .keras",
    "Core ML": ".mlmodel .mlpackage",
    "TensorRT": ".engine .trt",
    "GGUF": ".gguf .ggml",
    "MessagePack": ".msgpack",
    "safetensors": ".safetensors",
    "a pickle": ".pkl .pickle .joblib",
    "arrays": ".npy .npz .h5 .hdf5 .mat .parquet",
    "poses": ".pose .skels",
    "an archive": ".zip .tar .gz .tgz .bz2 .xz .zst .7z",
    "text": ".txt .tsv .csv",
    "JSON": ".json .jsonl",
    "YAML": ".yaml .yml",
    "XML": ".xml .sgm .sgml",
    "NIST's transcripts": ".ctm .stm .trn",
    "HTML": ".html .htm",
    "a document": ".pdf .doc .docx .odt .rtf .md .tex",
    "a spreadsheet": ".xlsx .xls .ods",
    "subtitles": ".srt .vtt .ass .ssa .sbv .ttml",
    "annotations": ".eaf .textgrid",
    "a picture": ".png .jpg .jpeg .bmp .tif .tiff .webp .gif .svg",
    "a video": ".mp4 .mov .avi .mkv .webm .m4v .mpg .mpeg .wmv",
}
_PROMISES = {suffix: name for name, each in _SUFFIXES_OF.items() for suffix in each.split()}


def require_honest_suffix(path: Path, written: Format) -> None:
    """Refuse a name that would make people and programs take the file for another format."""
    suffix = path.suffix.lower()
    if suffix in _PROMISES and suffix not in written.suffixes:
        raise JaxsltError(
            f"The suffix of {path} stands for {_PROMISES[suffix]}, but jaxslt would write "
            f"{written.name}. Name it {path.with_suffix(written.suffixes[0])}."
        )
