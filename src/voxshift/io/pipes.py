"""What a line of a wav.scp asks for. Nothing is run: a command either picks a side and a stretch, or is refused.

A change of sample rate is accepted and left out, since audio is resampled to the model's rate when it is read. So is a
mix to mono, since `read_wave` mixes channels that carry one sound and refuses the others.
"""

import math
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import PurePath

from voxshift.data.segments import NO_SIDE
from voxshift.errors import VoxshiftError

_SILENCING = re.compile(r"\s(2>|<)\s*/dev/null")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`]*"|\\.""")
_TIME = re.compile(r"(\d{1,6}:){0,2}(\d{1,9}\.?\d*|\.\d+)")
_STDIN = ("-", "pipe:", "pipe:0", "/dev/stdin")
_STDOUT = ("-", "pipe:", "pipe:1", "/dev/stdout")
_SOX_FILES = ("wav", "sph", "nist", "flac", "mp3", "ogg", "opus", "aiff", "au")
_SOX_FORMATS = {"-b": ("16", "24", "32"), "-e": ("signed", "signed-integer", "float", "floating-point"), "-c": ("1",)}
_SOX_LONG = {"--type": "-t", "--rate": "-r", "--bits": "-b", "--encoding": "-e", "--channels": "-c"}
_FFMPEG_SIDES = {
    "-map_channel": r"0\.0\.(\d\d?)",
    **dict.fromkeys(("-af", "-filter:a"), r"pan=(?:mono|1c)\|c0=c(\d\d?)"),
}
_FFMPEG_FORMATS = {
    "-f": ("wav",),
    "-ac": ("1",),
    "-sample_fmt": ("s16",),
    **dict.fromkeys(("-acodec", "-c:a", "-codec:a"), ("pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le")),
}


@dataclass(frozen=True)
class Source:
    """A stretch of one side of a file."""

    path: str = ""
    start: float = 0.0
    end: float = math.inf
    side: int = NO_SIDE
    rate: float = 0.0  # the last one that was asked for
    mono: bool = False  # a command has left one channel

    def cut(self, start: float, end: float) -> "Source":
        """A stretch of this stretch."""
        found = replace(self, start=self.start + start, end=min(self.end, self.start + end))
        if not self.start <= found.start < found.end:
            raise VoxshiftError(f"there is no audio from {start:g} to {end:g} s")
        return found

    def channel(self, side: int) -> "Source":
        if self.mono and side:
            raise VoxshiftError(f"side {side + 1} is asked of audio that is already mono")
        return self if self.mono else replace(self, side=side, mono=True)

    def resampled(self, rate: str) -> "Source":
        if not re.fullmatch(r"\d+(\.\d+)?k?", rate):
            raise VoxshiftError(f"'{rate}' is not a sample rate")
        if (hertz := float(rate.replace("k", "e3"))) > self.rate > 0:
            raise VoxshiftError("resampling down and up again changes the sound; write the result to a file")
        return replace(self, rate=hertz)

    def reading(self, program: str, files: list[str]) -> "Source":
        """The first command of a pipe reads one file, and the others read the command before them."""
        if len(files) != 1 or (files[0] in _STDIN) != bool(self.path):
            raise VoxshiftError(f"{program} should read {'the pipe' if self.path else 'one file'}")
        return self if self.path else replace(self, path=files[0])


def understood(text: str) -> Source:
    """The audio that a path, or a pipe of commands that ends in `|`, stands for."""
    if not text.endswith("|"):
        return Source(text)
    text = _SILENCING.sub(" ", text[:-1])
    lexer = shlex.shlex(text, posix=True, punctuation_chars="|")
    lexer.whitespace_split, lexer.commenters = True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            commands.append([]) if word == "|" else commands[-1].append(word)
    except ValueError as error:
        raise VoxshiftError("a quotation mark is not closed") from error
    for name in (PurePath(words[0]).name if words else "" for words in commands):
        if name not in _PROGRAMS:
            raise VoxshiftError(
                f"the command '{name[:80]}' is not one of {', '.join(_PROGRAMS)}, and commands are never run: "
                "write its output to a file"
            )
    if special := re.search(r"[;&<>$`(){}*?]", _QUOTED.sub("", text)):
        raise VoxshiftError(f"'{special[0]}' needs a shell, and commands are never run")
    source = Source()
    for program, *words in commands:
        source = _PROGRAMS[PurePath(program).name](source, words)
    return source


def _refused(program: str, *words: str) -> VoxshiftError:
    return VoxshiftError(f"{program} '{' '.join(words).strip()[:80]}' is not reproduced: write its output to a file")


def _next(words: list[str]) -> str:
    return words.pop(0) if words else ""


def _seconds(program: str, text: str) -> float:
    if not _TIME.fullmatch(text):
        raise VoxshiftError(f"{program}: '{text[:80]}' is not a time in seconds or as hh:mm:ss")
    return float(sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":")))))


def _cat(source: Source, words: list[str]) -> Source:
    return source.reading("cat", words)


def _flac(source: Source, words: list[str]) -> Source:
    flags = {"--decode": "d", "--stdout": "c", "--silent": "s", "--totally-silent": "s", "--force": "f"}
    options = [word for word in words if word.startswith("-") and word != "-"]
    letters = set("".join(flags.get(word, word[1:]) for word in options))
    if not set("cd") <= letters <= set("cdsf"):
        raise _refused("flac", *options)
    return source.reading("flac", [word for word in words if word not in options])


def _sph2pipe(source: Source, words: list[str]) -> Source:
    files = []
    while words:
        if not (word := _next(words)).startswith("-"):
            files.append(word)
        elif word != "-p":
            option, value = word[:2], word[2:] or _next(words)
            if option == "-c" and value in ("1", "2"):
                source = source.channel(int(value) - 1)
            elif option == "-t" and value.count(":") == 1:
                start, end = value.split(":")
                source = source.cut(_seconds("sph2pipe", start or "0"), _seconds("sph2pipe", end) if end else math.inf)
            elif option != "-f" or value not in ("wav", "rif", "sph"):
                raise _refused("sph2pipe", option, value)
    return source.reading("sph2pipe", files)


def _sox(source: Source, words: list[str]) -> Source:
    """sox [options] input [options] - [effects]. An option before the input would override the file's header."""
    files: list[str] = []
    mixed = False
    while words and len(files) < 2:
        if (word := _next(words)) == "-" or not word.startswith("-"):
            files.append(word)
        elif not re.fullmatch(r"-(q|D|R|V\d?|-no-dither)", word):
            option, value = word.partition("=")[::2] if word.startswith("--") else (word[:2], word[2:])
            option, value = _SOX_LONG.get(option, option), value or _next(words)
            if files and option == "-r":
                source = source.resampled(value)
            elif files and value in _SOX_FORMATS.get(option, ()):
                mixed |= option == "-c"
            elif option != "-t" or value.lstrip(".") not in _SOX_FILES or (files and value.lstrip(".") != "wav"):
                raise _refused("sox", option, value)
    if len(files) < 2 or files[1] not in _STDOUT:
        raise VoxshiftError("sox should read one file and write to `-`")
    while words:
        effect, values = _next(words), []
        while words and not words[0][:1].isalpha():
            values.append(_next(words))
        source = _sox_effect(source, effect, values)
    return replace(source.reading("sox", files[:1]), mono=source.mono or mixed)


def _sox_effect(source: Source, effect: str, values: list[str]) -> Source:
    if effect == "trim" and len(values) in (1, 2):
        start = _seconds("sox trim", values[0])
        if len(values) == 1:
            return source.cut(start, math.inf)
        return source.cut(start, _seconds("sox trim", values[1].removeprefix("=")) + start * (values[1][:1] != "="))
    if effect == "remix" and len(values) == 1 and re.fullmatch(r"[1-9]\d?", values[0]):
        return source.channel(int(values[0]) - 1)
    if effect == "rate" and values and set(values[:-1]) <= {"-h", "-v"}:
        return source.resampled(values[-1])
    if effect == "channels" and values == ["1"]:
        return replace(source, mono=True)
    raise _refused("sox", effect, *values)


def _ffmpeg(source: Source, words: list[str]) -> Source:
    if not words or words.pop() not in _STDOUT:
        raise VoxshiftError("ffmpeg should write to `-`")
    files, mixed = [], False
    times: dict[str, float] = {}

    def trimmed(whole: Source) -> Source:
        start, end = times.pop("-ss", 0.0), times.pop("-to", math.inf)
        return whole.cut(start, start + times.pop("-t") if "-t" in times else end)

    while words:
        if (option := _next(words)) in ("-y", "-vn", "-nostdin", "-nostats", "-hide_banner", "-bitexact"):
            continue
        value = _next(words)
        if option == "-i":
            files.append(value)
            source = trimmed(source)
        elif option in ("-ss", "-t", "-to"):
            times[option] = _seconds("ffmpeg", value)
        elif files and option == "-ar":
            source = source.resampled(value)
        elif option in _FFMPEG_SIDES and (side := re.fullmatch(_FFMPEG_SIDES[option], value)):
            source = source.channel(int(side[1]))
        elif value in _FFMPEG_FORMATS.get(option, ()) and (files or option == "-f"):
            mixed |= option == "-ac"
        elif option not in ("-v", "-loglevel", "-threads"):
            raise _refused("ffmpeg", option, value)
    return replace(trimmed(source).reading("ffmpeg", files), mono=source.mono or mixed)


_PROGRAMS = {"sph2pipe": _sph2pipe, "sox": _sox, "flac": _flac, "ffmpeg": _ffmpeg, "cat": _cat}
