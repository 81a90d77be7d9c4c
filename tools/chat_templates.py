"""Chat templates that use the constructs of the model families, each with what the assistant writes under it.

They are this project's own. `reply` gives, for a message and whether it comes after the last question, the text that
the assistant wrote: worked out from the template's intent, not from its output.
"""

from collections.abc import Callable
from typing import NamedTuple

Message = dict[str, str]


class Family(NamedTuple):
    source: str
    reply: Callable[[Message, bool], str]
    eos: str = "<|im_end|>"
    add_bos: bool = False


def thought(message: Message) -> tuple[str, str]:
    """Return a reply's reasoning and its answer, whether the reasoning has a field or is written inline."""
    reasoning, mark, answer = message["content"].rpartition("</think>")
    if mark:
        return reasoning.replace("<think>", "").strip(), answer.lstrip("\n")
    return message.get("reasoning_content", ""), answer


def thinking_reply(opening: str) -> Callable[[Message, bool], str]:
    def reply(message: Message, current: bool) -> str:
        reasoning, answer = thought(message)
        shown = f"{opening}{reasoning}\n</think>\n\n" if reasoning and current else ""
        return shown + answer + "<|im_end|>"

    return reply


THINKING = """
{%- set state = namespace(question=-1) %}
{%- for turn in messages[::-1] %}
    {%- if state.question < 0 and turn.role == "user" and not turn.content.startswith(('<tool>', '<call>')) %}
        {%- set state.question = (messages|length - 1) - loop.index0 %}
    {%- endif %}
{%- endfor %}
{%- for turn in messages %}
    {%- set said = turn.content %}
    {{- '<|im_start|>' + turn.role + '\\n' }}
    {%- if turn.role == "assistant" %}
        {%- if turn.reasoning_content is string %}
            {%- set idea = turn.reasoning_content %}
        {%- elif '</think>' in said %}
            {%- set idea = said.split('</think>')[0].split('<think>')[-1].strip('\\n') %}
            {%- set said = said.split('</think>')[-1].lstrip('\\n') %}
        {%- endif %}
        {%- if loop.index0 > state.question and (loop.last or idea) %}
            {{- '<think>\\n' ~ idea ~ '\\n</think>\\n\\n' }}
        {%- endif %}
    {%- endif %}
    {{- said + '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|im_start|>assistant\\n' }}
    {%- if enable_thinking is defined and enable_thinking is false %}
        {{- '<think>\\n\\n</think>\\n\\n' }}
    {%- else %}OPENING
    {%- endif %}
{%- endif %}
"""

FAMILIES = {
    "default system prompt": Family(
        """{% if messages[0].role != 'system' %}
<|im_start|>system
Today is {{ strftime_now('%A %-d %B %Y, 100%%') }}. Say Yes.<|im_end|>
{% endif %}
{% for turn in messages %}
<|im_start|>{{ turn['role'] }}
{{ turn['content'] }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{% endif %}
""",
        lambda message, _: message["content"] + "<|im_end|>",
    ),
    "trimmed, with BOS": Family(
        """{{- bos_token }}
{%- for turn in messages %}
    {{- '<|head|>' + turn.role + '<|body|>\\n\\n' + turn.content | trim + '<|end|>' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|head|>assistant<|body|>\\n\\n' }}{% endif %}""",
        lambda message, _: message["content"].strip() + "<|end|>",
        eos="</s>", add_bos=True,
    ),
    "earlier thinking dropped": Family(THINKING.replace("OPENING", ""), thinking_reply("<think>\n")),
    "thinking opened by the prompt": Family(THINKING.replace("OPENING", "{{ '<think>\\n' }}"), thinking_reply("")),
    "instruction brackets": Family(
        """{% if messages[0].role == 'system' %}{% set rules = messages[0].content %}{% set messages = messages[1:] %}
{% endif %}{% for turn in messages %}{% if (turn.role == 'user') != (loop.index0 % 2 == 0) %}
{{ raise_exception('Turns must alternate') }}{% elif turn.role == 'user' %}
[INST] {% if rules and loop.first %}{{ rules }}: {% endif %}{{ turn.content.strip() }} [/INST]{% else %}
{{ ' ' + turn.content.strip() + ' ' + eos_token }}{% endif %}{% endfor %}""",
        lambda message, _: message["content"].strip() + " </s>",
        eos="</s>", add_bos=True,
    ),
    "no end of turn": Family(
        "{% for turn in messages %}{{ '<|user|>' if turn.role != 'assistant' else '<|assistant|>' }}\n"
        "{{ turn.content }}{% endfor %}{{ '<|assistant|>\\n' if add_generation_prompt }}",
        lambda message, _: message["content"],
    ),
    "end of text after the last turn": Family(
        "{% for turn in messages %}<|head|>{{ turn.role }}\n{{ turn.content }}<|end|>{% endfor %}"
        "{% if add_generation_prompt %}<|head|>assistant\n{% else %}{{ eos_token }}{% endif %}",
        lambda message, _: message["content"] + "<|end|>",
        eos="</s>",
    ),
    "another token ends the last turn": Family(
        """{%- macro header(role, channel=none) -%}
    <|head|>{{ role }}{% if channel is not none %}:{{ channel }}{% endif %}<|body|>
{%- endmacro -%}
{%- for turn in messages -%}
    {%- if turn.role == 'assistant' -%}
        {{ header(turn.role, channel='final') }}{{ turn.content }}
        {{- eos_token if loop.last and not add_generation_prompt else '<|end|>' -}}
    {%- else -%}
        {{ header(turn.role) }}{{ turn.content }}<|end|>
    {%- endif -%}
{%- endfor -%}
{%- if add_generation_prompt %}<|head|>assistant{% endif %}""",
        lambda message, current: message["content"] + ("</s>" if current else "<|end|>"),
        eos="</s>",
    ),
    "two closing tokens, generation tags": Family(
        """{% for turn in messages %}
  {% if turn.role == 'assistant' %}
    {% generation %}
<|head|>bot<|body|>{{ turn.content }}<|end|><|im_end|>
    {%- endgeneration %}
  {% else %}
<|head|>{{ turn.role }}<|body|>{{ turn.content }}<|im_end|>
  {%- endif %}
{% endfor %}""",
        lambda message, _: message["content"] + "<|end|><|im_end|>",
    ),
    "plain text": Family(
        "{% for turn in messages %}### {{ turn.role.capitalize() }}:\n{{ turn.content }}\n\n{% endfor %}",
        lambda message, _: message["content"],
    ),
}

# Each is rendered once, to pin down a corner of the language.
SNIPPETS = [
    "Effort: {% set a = 1 %}{%- set b = 2 -%}{{ a }} {{ b }}",
    "a {{ 1 }}{%- if true %} b {% endif -%}{{ 2 }} c",
    "a\n  {% if true %}\n  b\n  {# note #}\n\t{% endif %}\n  {{ 1 }}\n\n",
    "  {% if true %}  {% if true %}x{% endif %}\n  {%+ endif +%}\ny {#- gone -#} z",
    "one\r\n{% if true %}\r\ntwo\r\n{% endif %}\r\n{{ 'a\r\nb' }}\r\n",
    "{% raw %}{{ it's }} {% if %}\n{% endraw %}\nafter {%- raw -%} x {%- endraw %}",
    r"""{{ 'a\r\t\x41\u00e9\q\\ "b" \'c\'' "d\"" }} {{ '}}' }} {{ {'a': {'b': 1}}['a']['b'] }} \n " """,
    "{% set x = 0 %}{% for i in range(3) %}{% if i == 1 %}{% set x = 5 %}{% endif %}{{ x }}{% endfor %}{{ x }}",
    "{% for i in range(9, 0, -2) %}{% if i == 7 %}{% continue %}{% elif i < 3 %}{% break %}{% endif %}{{ i }}"
    "{% endfor %}",
    "{% for key, value in {'z': 1, 'a': 2}.items() if true %}{{ loop.index }}{% endfor %}{% for x in [] %}{% else %}e"
    "{% endfor %}",
    "{{ none }} {{ tools }} {{ true }} {{ 1.0 }} {{ 7 / 2 }} {{ nothing }} {{ pad_token is defined }}",
    "{{ 'a,b,c'.split(',', 1)[1] }} {{ 'a,b,c'.rsplit(',', maxsplit=1)[0] }} {{ ' a  b '.split() | join('+') }}",
    "{{ '\u3000a\x1c'.lstrip() }}|{{ '\u3000a\x1c' | trim }}|{{ 'é=b'['é=b'.find('='):] }}|{{ 'aBC'.capitalize() }}",
    "{{ 'a' is sequence }} {{ 1 is not sequence }} {{ 1 is equalto 1 }} {{ true is sameas true }} {{ 'abc' | last }}",
    "{{ [' a ', 'b'] | map('trim') | join('|') }} {{ messages | map(attribute='role') | first }}",
    "{{ messages | selectattr('content') | list | length }}"
    "{{ messages | rejectattr('role', 'equalto', 'user') | list | length }}",
    "{{ messages[0] | tojson }} {{ {'z': 'é<', 'a': [1, none]} | tojson }} {{ messages[0].get('name', 'nobody') }}",
    "{% macro down(n) %}{{ n }}{% if n %}{{ down(n - 1) }}{% endif %}{% endmacro %}{{ down(3) }}"
    "{% set block %} x {% endset %}[{{ block }}]{% filter upper %}a{% endfilter %}",
    "{{ strftime_now('%d %b %Y') }}; {{ strftime_now('Monday 2 %Y-%m-%d %H:%M') }}",
]
