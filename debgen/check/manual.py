"""The rules, explained. `python -m debgen.check.manual > docs/tags.md` writes the manual's page."""

from debgen.base.errors import UserError, suggest
from debgen.base.wording import wrap
from debgen.check import lintian
from debgen.check.rule import LintRule
from debgen.check.rules import RULES, TOPICS


def find(tag: str) -> LintRule:
    if rule := RULES.get(tag.strip().lower()):
        return rule
    if tag.startswith(lintian.PREFIX):
        remedy = f"run lintian-explain-tags {tag.removeprefix(lintian.PREFIX)}"
        raise UserError(f'"{tag}" is lintian\'s tag', remedy=remedy)
    raise UserError(f'no tag "{tag}"', remedy=suggest(tag, RULES, "--list-tags shows them all"))


def explain(rule: LintRule) -> str:
    parts = (rule.explanation, f"Fix: {rule.fix}", f"Authority: {'; '.join(rule.authority)}.")
    return "\n\n".join((f"{rule.tag} ({rule.severity})", *(wrap(part, width=79) for part in parts)))


def page() -> str:
    parts = [
        "# Tags of `debgen check`",
        "<!-- Generated from the rules by: python -m debgen.check.manual > docs/tags.md -->",
        "`debgen check --explain TAG` prints the same text. [checking.md](checking.md) describes\n"
        "inputs, output and overrides. "
        "Where a case is milder than its tag's severity, the text says so.",
    ]
    for topic, rules in TOPICS.items():
        parts.append(f"## {topic}")
        for rule in rules:
            facts = (
                f"- Severity: {rule.severity}",
                f"- Fix: {rule.fix}",
                f"- Authority: {'; '.join(rule.authority)}",
            )
            parts += [f"### {rule.tag}", wrap(rule.explanation, width=100)]
            parts.append("\n".join(wrap(fact, rest="  ", width=100) for fact in facts))
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
