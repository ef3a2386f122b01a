"""ringpool-httpd's conditional requests, against section 13 of RFC 9110."""

import email.utils
import os
import time
import unittest

from httpd import Case, request

MODIFIED = 784111777
MAX_LIST = 1023


def date(seconds):
    return email.utils.formatdate(seconds, usegmt=True)


BEFORE, THEN, AFTER = (date(MODIFIED + seconds) for seconds in (-1, 0, 1))


class Conditions(Case):
    def setUp(self):
        super().setUp()
        self.set_modified(MODIFIED)
        self.tag = self.get("/a.txt").fields["ETag"]

    def set_modified(self, seconds):
        os.utime(self.root / "a.txt", (0, seconds + 0.5))

    def expect(self, *cases, target="/a.txt"):
        """Each case is a status and the fields that earn it. HEAD gets the same, but no range."""
        client = self.client()
        for status, *fields in cases:
            with self.subTest(fields):
                got = client.get(target, *fields).status
                client.send(request(target, *fields, method="HEAD"))
                self.assertEqual(
                    (got, client.head().status), (status, 200 if status in (206, 416) else status)
                )
        self.assert_alive(client)

    def test_conditions_hold_until_the_file_changes(self):
        fields = self.get("/a.txt").fields
        self.assertEqual(fields["Last-Modified"], THEN)
        conditions = (
            ("Range: bytes=1-", f"If-Range: {fields['ETag']}"),
            ("Range: bytes=1-", f"If-Range: {fields['Last-Modified']}"),
            ("Range: bytes=1-", f"If-Range: W/{fields['ETag']}"),
            (f'If-None-Match: "other", {fields["ETag"]}',),
            (f"If-Modified-Since: {fields['Last-Modified']}",),
        )
        client = self.client()
        self.assertEqual(
            [client.get("/a.txt", *c).status for c in conditions], [206, 206, 200, 304, 304]
        )
        self.make("a.txt", b"9876543210")
        self.assertEqual([client.get("/a.txt", *c).body for c in conditions], [b"9876543210"] * 5)

    def test_if_match_compares_strongly(self):
        self.expect(
            (200, f"If-Match: {self.tag}"),
            (200, "If-Match: *"),
            (412, f"If-Match: W/{self.tag}"),
            (412, 'If-Match: "other"'),
            (412, 'If-Match: "*"'),
            (412, "If-Match: " + self.tag.strip('"')),
            (412, "If-Match:"),
        )

    def test_if_none_match_compares_weakly(self):
        self.expect(
            (304, f"If-None-Match: {self.tag}"),
            (304, f"If-None-Match: W/{self.tag}"),
            (304, "If-None-Match: *"),
            (200, 'If-None-Match: "other"'),
            (200, "If-None-Match:"),
        )

    def test_tags_come_in_lists_on_any_number_of_lines(self):
        for name, found, missing in (("If-Match", 200, 412), ("If-None-Match", 304, 200)):
            self.expect(
                (found, f'{name}: "a",W/"b" ,\t{self.tag}, "c"'),
                (found, f'{name}: ,, "a,b", "", {self.tag},'),
                (found, f'{name}: "a"', "Other: b", f"{name}: {self.tag}"),
                (found, f"{name}: {self.tag} ", f"{name}:", f'{name}: "a"'),
                (found, f"{name}: " + self.tag.rjust(MAX_LIST, ",")),
                (missing, f'{name}: "a"', f'{name}: "b"'),
                (missing, f'{name}: "a{self.tag}b"'),
                (missing, f"{name}: {self.tag}b"),
                (missing, f"{name}: {self.tag[:-1]}"),
                (missing, f'{name}: "a", *'),
            )

    def test_a_list_that_is_too_long_is_refused(self):
        for name in "If-Match", "If-None-Match":
            tags = f"{name}: " + self.tag.rjust(MAX_LIST, ",")
            self.assertEqual(self.get("/a.txt", tags + ",").status, 431)
            self.assertEqual(self.get("/a.txt", tags, f'{name}: "a"').status, 431)

    def test_dates_are_compared_as_times(self):
        self.expect(
            (412, f"If-Unmodified-Since: {BEFORE}"),
            (412, "If-Unmodified-Since: Mon, 01 Jan 0001 00:00:00 GMT"),
            (412, "If-Unmodified-Since: Thu, 30 Jun 1994 23:59:60 GMT"),
            (200, f"If-Unmodified-Since: {THEN}"),
            (200, f"If-Unmodified-Since: {AFTER}"),
            (200, f"If-Modified-Since: {BEFORE}"),
            (304, f"If-Modified-Since: {THEN}"),
            (304, f"If-Modified-Since: {AFTER}"),
        )

    def test_the_obsolete_forms_of_a_date_are_read(self):
        now = int(time.time())
        self.set_modified(now - 100)
        for form in "%A, %d-%b-%y %T GMT", "%a %b %e %T %Y", "%a %b %d %T %Y":
            year = 365 * 86400
            for offset, status in ((-101, 412), (-100, 200), (49 * year, 200), (-48 * year, 412)):
                text = time.strftime(form, time.gmtime(now + offset))
                self.expect(
                    (status, f"If-Unmodified-Since: {text}"),
                    (200 if status == 412 else 304, f"If-Modified-Since: {text}"),
                )

    def test_what_is_not_one_date_is_ignored(self):
        for name, valid in (("If-Unmodified-Since", BEFORE), ("If-Modified-Since", AFTER)):
            texts = (
                "",
                "yesterday",
                f"{valid}, {valid}",
                valid.lower(),
                valid.replace("GMT", "CET"),
                valid.replace("06", "6"),
                valid.replace("06 Nov", "31 Sep"),
                valid.replace("06 Nov", "31 Nov"),
                valid.replace("08:", "24:"),
            )
            self.expect(*((200, f"{name}: {text}") for text in texts))
            self.expect((200, f"{name}: {valid}", f"{name}: {valid}"))

    def test_the_order_of_evaluation(self):
        self.expect(
            (200, f"If-Unmodified-Since: {BEFORE}", f"If-Match: {self.tag}"),
            (412, f"If-Unmodified-Since: {AFTER}", 'If-Match: "other"'),
            (412, f"If-None-Match: {self.tag}", 'If-Match: "other"'),
            (412, f"If-None-Match: {self.tag}", f"If-Unmodified-Since: {BEFORE}"),
            (412, f"If-Modified-Since: {THEN}", f"If-Unmodified-Since: {BEFORE}"),
            (304, f"If-None-Match: {self.tag}", f"If-Match: {self.tag}"),
            (304, f"If-Modified-Since: {BEFORE}", f"If-None-Match: {self.tag}"),
            (200, f"If-Modified-Since: {THEN}", 'If-None-Match: "other"'),
        )

    def test_a_range_comes_after_the_conditions(self):
        for asked, status in (("Range: bytes=1-", 206), ("Range: bytes=99-", 416)):
            self.expect(
                (status, asked, f"If-Match: {self.tag}"),
                (status, asked, f"If-Unmodified-Since: {THEN}"),
                (412, asked, 'If-Match: "other"', f"If-Range: {self.tag}"),
                (412, asked, f"If-Unmodified-Since: {BEFORE}"),
                (304, asked, f"If-None-Match: {self.tag}"),
                (200, asked, f"If-Range: {AFTER}"),
                (200, asked, "If-Range: *"),
            )

    def test_a_failed_condition_gets_nothing_of_the_file(self):
        reply = self.get("/a.txt", "Range: bytes=1-", 'If-Match: "other"')
        self.assertEqual(reply.body, b"412 Precondition Failed\n")
        self.assertNotIn("Content-Range", reply.fields)
        self.await_baseline()

    def test_errors_and_redirects_come_before_the_conditions(self):
        (self.root / "d").mkdir()
        for target, status in {"/missing": 404, "/d": 301, "/../secret": 403, "/_work": 400}.items():
            fields = ("If-Match: *", 'If-Match: "other"', "If-None-Match: *")
            self.expect(*((status, field) for field in fields), target=target)

    def test_what_is_not_a_file_has_no_tag_and_no_date(self):
        for target in "/_ping", "/_metrics", "/_work?ms=0", "/_health":
            self.expect(
                (200, "If-Match: *"),
                (412, 'If-Match: ""'),
                (304, "If-None-Match: *"),
                (200, 'If-None-Match: ""'),
                (200, "If-Unmodified-Since: Mon, 01 Jan 0001 00:00:00 GMT"),
                (200, f"If-Modified-Since: {AFTER}"),
                target=target,
            )

    def test_a_file_from_the_future_is_as_new_as_the_reply(self):
        future = int(time.time()) + 86400
        self.set_modified(future)
        first = self.get("/a.txt").fields
        for fields in (), ("Range: bytes=1-",), ("If-None-Match: *",):
            reply = self.get("/a.txt", *fields)
            self.assertEqual(reply.fields["Last-Modified"], reply.fields["Date"])
        self.expect(
            (304, f"If-None-Match: {first['ETag']}"),
            (206, "Range: bytes=1-", f"If-Range: {first['ETag']}"),
            # It could still change within that second, so its date is a weak validator.
            (200, "Range: bytes=1-", f"If-Range: {first['Last-Modified']}"),
            (200, "Range: bytes=1-", f"If-Range: {date(future)}"),
        )


if __name__ == "__main__":
    unittest.main()
