"""For the docs site: shows the example that ends a docstring as code."""

import re

import griffe

EXAMPLE = re.compile(r"(?ms)^>>> .*")


class FenceExamples(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = EXAMPLE.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
