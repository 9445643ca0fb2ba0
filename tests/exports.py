"""Made-up exports, in the shapes that platforms write."""


def wxr(comments):
    """WordPress's export of (text, status) pairs, whose ids and days count from 1."""
    items = "".join(
        f"""<wp:comment><wp:comment_id>{n}</wp:comment_id>
        <wp:comment_author_email>Writer@example.org</wp:comment_author_email>
        <wp:comment_date_gmt>2021-03-{min(n, 28):02} 10:00:00</wp:comment_date_gmt>
        <wp:comment_content><![CDATA[{text}]]></wp:comment_content>
        <wp:comment_approved>{status}</wp:comment_approved>
        <wp:commentmeta><wp:comment_content>Not this</wp:comment_content></wp:commentmeta>
        </wp:comment>"""
        for n, (text, status) in enumerate(comments, 1)
    )
    return (
        '\n<?xml version="1.0" encoding="UTF-8" ?>\n<rss xmlns:wp="http://wordpress.org/export/1.2/">'
        f"<channel><item><title>A post</title>{items}</item></channel></rss>"
    )
