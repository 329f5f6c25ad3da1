"""Names that would be markup or commands somewhere, with the text that must be shown for each."""

ODD_NAMES = {
    'say "hi"': 'say "hi"',
    "ends in \\": "ends in \\",
    "\\N \\G \\l \\n": "\\N \\G \\l \\n",
    "{a|b} <port> {0} %s": "{a|b} <port> {0} %s",
    "<script>alert(1)</script> &amp; &#65;": "<script>alert(1)</script> &amp; &#65;",
    '"]; evil [label="x': '"]; evil [label="x',
    "two\nlines\r": "two\\nlines\\r",
    "\x1b[31mred\x9b\0": "\\x1b[31mred\\x9b\\x00",
    "\u202eleft\u2028": "\\u202eleft\\u2028",
    "half \ud83d": "half \\ud83d",
    "層 é": "層 é",
}
