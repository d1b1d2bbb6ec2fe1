"""Seeded shell scripts that change files, folders and links in many ways."""

NAMES = ["a", "b", "'c d'", "a/a", "a/b", "b/a", "a/a/é", "b/b/b"]
TARGETS = ["nowhere", "'c d'"]
OPERATIONS = [
    "echo {n} > {p}",
    "echo {n} >> {p}",
    r"printf '\0\377{n}' > {p}",
    "mkdir -p {p}",
    "mkdir -p $(dirname {p}) && echo {n} > {p}",
    "rm -rf {p}",
    "rm -rf {p}; mkdir {p}",
    "rm -rf {p}; echo {n} > {p}",
    "rm -rf {p}; ln -s {target} {p}",
    "mv -f {p} {q}",
    "cp -RPp {p} {q}",
    "ln {p} {q}",
    "chmod {mode} {p}",
    "cp -p {p} ../was && tr 0-9 1-90 < ../was > {p} && touch -r ../was {p}",
]


def random_script(rng, count):
    lines = (
        rng.choice(OPERATIONS).format(
            p=rng.choice(NAMES),
            q=rng.choice(NAMES),
            n=rng.randrange(10),
            target=rng.choice(TARGETS),
            mode=rng.choice(["700", "755", "770"]),
        )
        for _ in range(count)
    )
    return "exec 2> /dev/null; set +e\n" + "\n".join(lines) + "\n:"
