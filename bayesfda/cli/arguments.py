"""Give `--test` all the files that a shell has expanded its glob to."""

from typing import Any

from typer.core import TyperCommand

TEST = "--test"


class TakesTestFiles(TyperCommand):
    """An option has one value, so the rest of `--test new/*.csv` would be taken for more calibration files."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parameters = self.get_params(ctx)
        options = [each for each in parameters if each.param_type_name == "option"]
        with_value = {name for each in options if not getattr(each, "is_flag", False) for name in each.opts}
        n_needed = len(parameters) - len(options)

        after_test: list[int] = []
        elsewhere: list[int] = []
        option = ""
        for place, word in enumerate(args):
            if place and args[place - 1] in with_value:
                continue
            if word.startswith("-"):
                option = word
            else:
                (after_test if option == TEST else elsewhere).append(place)

        if len(elsewhere) >= n_needed:
            args = [f"{TEST}={word}" if place in after_test else word for place, word in enumerate(args)]
        elif len(elsewhere) + len(after_test) > n_needed:
            ctx.fail(f"Cannot tell which of the files after {TEST} are the test set. Put FILE before {TEST}.")
        return super().parse_args(ctx, args)
