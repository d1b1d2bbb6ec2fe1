"""The summary rows and the diff that are made from recorded changes."""

from otto.snapshots import limits
from otto.snapshots.report import diff_text, summary_rows


async def test_every_kind_of_change_is_in_the_summary_and_the_diff(project, monkeypatch):
    monkeypatch.setattr(limits, "MAX_REPORT_BYTES", 200)
    project.sh("seq 3 > edit; seq 2 > gone; echo x > run; chmod 644 run; mkdir swap")
    script = r"seq 2 5 > edit; rm gone; chmod 755 run; printf '\0' > bin; ln -s edit link; seq 99 > big"
    files = (await project.call(f"{script}; mkdir d; touch d/empty; rmdir swap; echo 1 > swap")).files
    assert [tuple(row.values()) for row in summary_rows(project.blob_store, files)] == [
        ("big", "added", None, None),
        ("bin", "added", None, None),
        ("d/empty", "added", 0, 0),
        ("edit", "edited", 2, 1),
        ("gone", "deleted", 0, 2),
        ("link", "added", None, None),
        ("run", "mode", 0, 0),
        ("swap", "added", 1, 0),
    ]
    assert diff_text(project.blob_store, files, 10_000) == (
        "big: added, too large to compare (288 bytes)\n"
        "bin: added, binary (1 byte)\n"
        "d/empty: added, empty\n"
        "--- a/edit\n+++ b/edit\n@@ -1,3 +1,4 @@\n-1\n 2\n 3\n+4\n+5\n"
        "--- a/gone\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-1\n-2\n"
        "link: added, link to edit\n"
        "run: mode 644 → 755\n"
        "--- /dev/null\n+++ b/swap\n@@ -0,0 +1,1 @@\n+1\n"
    )


async def test_one_huge_file_hides_no_other(project):
    files = (await project.call("seq 9000 > a; echo small > b; seq 5 9000 > c")).files
    text = diff_text(project.blob_store, files, 1000)
    assert "+small\n" in text
    assert text.count("of this diff not shown") == 2
    assert 800 < len(text) <= 1000


async def test_a_diff_keeps_to_any_limit_and_counts_what_it_left_out(project):
    files = (await project.call("for n in $(seq 12); do seq $n 60 > file$n; done")).files
    for limit in range(0, 3000, 97):
        assert len(diff_text(project.blob_store, files, limit)) <= limit
    assert diff_text(project.blob_store, files, 200).endswith("more changed files not shown\n")


async def test_lines_are_counted_for_only_so_many_files(project, monkeypatch):
    monkeypatch.setattr(limits, "MAX_REPORT_FILES", 1)
    files = (await project.call("seq 5 > a; seq 1 > b")).files
    assert [row["added"] for row in summary_rows(project.blob_store, files)] == [None, 1]
    assert diff_text(project.blob_store, files, 1000).endswith("1 more changed file not shown\n")


async def test_pruned_content_is_named(project):
    files = (await project.call("echo 1 > a")).files
    project.blob_store.cap_bytes = 0
    project.blob_store.prune()
    assert "pruned" in diff_text(project.blob_store, files, 1000)
