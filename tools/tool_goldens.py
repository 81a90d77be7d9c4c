#!/usr/bin/env python3
"""Write what transformers makes of chats with tools.

evals/testdata/tools gets the same chats as pyarrow and pandas save them, and their renderings under templates of this
project's own, whose generation tags say what the assistant wrote. engine/chat/testdata/published.json gets digests of
their renderings under the published templates that come with the Jinja library's module.
"""

import hashlib
import json
import subprocess
from pathlib import Path
from typing import Any

import jinja2
import pyarrow
import pyarrow.parquet
from transformers.utils.chat_template_utils import render_jinja_template

from chat_goldens import fix_date

Json = dict[str, Any]
ROOT = Path(__file__).resolve().parent.parent


def tool(name: str, **properties: Json) -> Json:
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    return {"type": "function", "function": {"name": name, "description": f"The <{name}>.", "parameters": parameters}}


def say(role: str, content: str) -> Json:
    return {"role": role, "content": content}


def use(number: int, name: str, arguments: Json, result: str) -> list[Json]:
    call_id = f"call{number:05}"
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return [say("assistant", "") | {"tool_calls": [call]},
            say("tool", result) | {"tool_call_id": call_id, "name": name}]


WEATHER = tool("weather", town={"type": "string", "description": "Which."},
               items={"type": "array", "description": "Days.", "items": {"type": "integer"}})
ROUND = tool("round", x={"type": "number", "description": "Any."}, step={"type": "number", "description": "Least."})
# Keys are out of alphabetical order, and the chats lack each other's.
CHATS = [
    {"messages": [say("system", "Be brief."), say("user", "Rain?"),
                  *use(1, "weather", {"town": "Zürich's \"Z\"", "items": [1, 2]}, '{"rain": true}'),
                  say("assistant", "Yes.")],
     "tools": [WEATHER]},
    {"messages": [say("user", "Round it."), *use(1, "round", {"x": 2.0, "step": 1e-07}, "2"),
                  *use(2, "round", {"x": 1e16, "step": 0.5}, "big"), say("assistant", "Done.")],
     "tools": [ROUND]},
]

# Every reply begins after a special token, so that no token straddles its edge.
TEMPLATES = {
    "JSON": """{%- for tool in tools %}{{ tool | tojson }}{% endfor %}
{%- for m in messages %}{{ m.role }}<|im_start|>
    {%- if m.role == 'assistant' %}{% generation %}{{ m.content }}
        {%- for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}<|im_end|>{% endgeneration %}
    {%- else %}{{ m.name }}{{ m.content }}<|im_end|>{% endif %}
{%- endfor %}{{ 'assistant<|im_start|>' if add_generation_prompt }}""",
    "an argument a line, and a token that ends calls": """{{- tools | tojson(indent=2) }}
{%- for m in messages %}{{ m.role }}<|im_start|>
    {%- if m.tool_calls %}{% generation %}{{ m.tool_calls[0].function.name }}
        {%- for key, value in m.tool_calls[0].function.arguments.items() %}
{{ '\\n' ~ key ~ '=' ~ value }}{% endfor %}<|endoftext|>{% endgeneration %}
    {%- elif m.role == 'assistant' %}{% generation %}{{ m.content }}<|im_end|>{% endgeneration %}
    {%- else %}{{ m.tool_call_id }}{{ m.content | tojson }}<|im_end|>{% endif %}
{%- endfor %}{{ 'assistant<|im_start|>' if add_generation_prompt }}""",
    "Python's spelling, and another header on the last turn": """{{- tools | string }}
{%- for m in messages %}{{ m.role }}{{ ' now' if loop.last and m.role == 'assistant' }}<|im_start|>
    {%- if m.role == 'assistant' %}{% generation %}{{ m.content }}
        {%- for call in m.tool_calls %}{{ call.function.name }}{{ call.function.arguments | tojson(sort_keys=true) }}
        {%- endfor %}<|im_end|>{% endgeneration %}
    {%- else %}{{ m.content }}<|im_end|>{% endif %}
{%- endfor %}{{ 'assistant now<|im_start|>' if add_generation_prompt }}""",
}


def bracketed(source: str, chat: Json) -> str:
    texts, spans = render_jinja_template([chat["messages"]], tools=chat["tools"], chat_template=source,
                                         return_assistant_tokens_mask=True)
    text = str(texts[0])
    for start, end in reversed(spans[0]):
        text = f"{text[:start]}⟦{text[start:end]}⟧{text[end:]}"
    return text


def digest(source: str, chat: Json) -> str | None:
    try:
        texts, _ = render_jinja_template([chat["messages"]], tools=chat["tools"], chat_template=source,
                                         bos_token="<s>", eos_token="</s>")
    except jinja2.TemplateError:
        return None
    return hashlib.sha256(texts[0].encode()).hexdigest()[:16]


def as_fields(chat: Json) -> list[Json]:
    """Return the messages by the names of the Go type's fields."""
    messages = []
    for message in chat["messages"]:
        calls = [{"ID": call["id"], "Name": call["function"]["name"],
                  "Arguments": json.dumps(call["function"]["arguments"])} for call in message.get("tool_calls", [])]
        messages.append({"Role": message["role"], "Content": message["content"], "Calls": calls,
                         "CallID": message.get("tool_call_id"), "Name": message.get("name")})
    messages[0]["Tools"] = [json.dumps(definition) for definition in chat["tools"]]
    return messages


def write(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n", encoding="utf-8")


def main() -> None:
    fix_date()
    folder = ROOT / "evals/testdata/tools"
    folder.mkdir(exist_ok=True)
    write(folder / "chats.json", CHATS)
    table = pyarrow.Table.from_pylist(CHATS)
    pyarrow.parquet.write_table(table, folder / "chats.parquet", store_schema=False, write_statistics=False)
    table.to_pandas().to_csv(folder / "padded.csv", index=False)
    write(folder / "padded.json", table.to_pylist())
    write(folder / "renderings.json",
          [{"name": name, "source": source, "texts": [bracketed(source, chat) for chat in CHATS]}
           for name, source in TEMPLATES.items()])

    command = ["go", "list", "-m", "-f", "{{.Dir}}", "github.com/ardanlabs/jinja"]
    module = Path(subprocess.check_output(command, cwd=ROOT, text=True).strip())
    digests = {path.stem: [digest(path.read_text(encoding="utf-8"), chat) for chat in CHATS]
               for path in sorted(module.glob("testdata/templates/*.jinja"))}
    write(ROOT / "engine/chat/testdata/published.json",
          {"chats": [as_fields(chat) for chat in CHATS], "digests": digests})


if __name__ == "__main__":
    main()
