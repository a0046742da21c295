"""The small files that users type: experiments, rubrics and prompts."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from rag_lab.datasets.files import decode, read_bytes, unix_lines
from rag_lab.errors import InputError

MAX_YAML_CHARACTERS = 1_000_000
MAX_YAML_VALUES = 200_000
# Typed through an IME, or pasted from a web page.
_ODD_SYNTAX = re.compile(r"^ *(?:[\u3000\xa0]+\w+[:：]|[a-z_]+(?:：|:[\u3000\xa0]))", re.MULTILINE)


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """PyYAML would keep the last of two equal keys in silence."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        @cache
        def size(part: yaml.Node) -> int:
            if isinstance(part, yaml.MappingNode):
                return 1 + sum(size(value) for _, value in part.value)
            return 1 + sum(map(size, part.value)) if isinstance(part, yaml.SequenceNode) else 1

        if size(node) > MAX_YAML_VALUES:  # aliases can make a small file huge
            raise yaml.MarkedYAMLError(problem=f"it expands to over the limit of {MAX_YAML_VALUES:,} values")
        return super().construct_document(node)

    def construct_text(self, node: yaml.ScalarNode) -> Any:
        return node.value

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        """YAML 1.1 reads 0200 as 128 and 1:30 as 90. They stay as typed, for the field to interpret."""
        return (
            node.value
            if ":" in node.value or (node.value.startswith("0") and len(node.value) > 1)
            else self.construct_yaml_int(node)
        )


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_text)


def read_text(path: Path) -> str:
    return unix_lines(decode(read_bytes(path), path))


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, origin: str) -> Any:
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(f"{origin} is over the limit of {MAX_YAML_CHARACTERS:,} characters for a YAML file.")
    if odd := _ODD_SYNTAX.search(text):
        number = text.count("\n", 0, odd.start()) + 1
        raise InputError(
            f"{origin} line {number} has a full-width or no-break character where YAML needs ': ' or a space."
        )
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin}{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{origin}: not valid YAML, or nested too deeply ({type(error).__name__}).") from None
