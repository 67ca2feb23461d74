import io
from base64 import b64decode

from PIL import Image
from selectolax.lexbor import LexborHTMLParser

from aspectkg.notebook import MOST_PICTURES

MARKUP = '"><script>alert(1)</script> $x$ \\(y\\)'


def test_results_show_thumbnails_with_credits(sample_graph):
    text = "Spaceflight begins with a rocket that burns its fuel."
    page, linking = sample_graph.images("Garden"), sample_graph.link("Spaceflight", text)
    annotation = sample_graph.annotate(text)
    for result, images in (
        (page, page.images),
        (page.images[0], page.images[:1]),
        (linking, [image for aspect in linking.aspects for image in aspect.images]),
        (annotation, annotation.mentions[0].images),
    ):
        html = LexborHTMLParser(result._repr_html_())
        assert [credit.text() for credit in html.css("small")] == [i.credit for i in images] != []
        files = [b64decode(tag.attributes["src"].partition(",")[2]) for tag in html.css("img")]
        assert [max(Image.open(io.BytesIO(file)).size) for file in files] == [200] * len(images)


def test_text_stays_text_and_pictures_are_bounded(sample_graph):
    linking = sample_graph.link("Cat", "Its whiskers feel the dark.", best_guess=True)
    image = sample_graph.images("Cat").images[0]
    image.caption = image.author = linking.entity_name = MARKUP
    gone = image.model_copy(update={"id": "0" * 64})
    for aspect in linking.aspects:
        aspect.path, aspect.evidence.passage = [MARKUP], MARKUP
        aspect.images = [gone, *[image] * 99]
    html = LexborHTMLParser(linking._repr_html_())
    assert not html.css("script")
    assert (len(html.css("small")), len(html.css("img"))) == (MOST_PICTURES, MOST_PICTURES - 1)
    assert html.css_first("img").attributes["alt"] == html.css_first("h4").text() == MARKUP
    assert [sign.text() for sign in html.css("h4 span")] == list("$$\\\\")
    assert "76 more pictures" in html.text()
