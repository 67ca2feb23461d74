"""Between titles and the addresses that each markup gives them."""

import re
from urllib.parse import quote, unquote, unquote_plus

_NAMESPACES_BY_LANGUAGE = {
    "en": "media,special,talk,user,wikipedia,wp,project,file,image,mediawiki,template,help,"
    "category,portal,draft,module,book,timedtext,mos",
    "ar": "خاص,نقاش,مستخدم,ويكيبيديا,ملف,قالب,مساعدة,تصنيف,بوابة",
    "cs": "speciální,diskuse,wikipedista,wikipedie,soubor,šablona,nápověda,kategorie,portál",
    "de": "spezial,diskussion,benutzer,benutzerin,datei,bild,vorlage,hilfe,kategorie,modul",
    "es": "especial,discusión,usuario,usuaria,archivo,plantilla,ayuda,categoría,wikiproyecto",
    "fa": "ویژه,بحث,کاربر,ویکی‌پدیا,پرونده,الگو,راهنما,رده,درگاه",
    "fr": "spécial,discussion,utilisateur,wikipédia,fichier,modèle,aide,catégorie,portail,projet",
    "he": "מיוחד,שיחה,משתמש,ויקיפדיה,קובץ,תבנית,עזרה,קטגוריה,פורטל",
    "id": "istimewa,pembicaraan,pengguna,berkas,templat,bantuan,kategori",
    "it": "speciale,discussione,utente,aiuto,categoria,portale,progetto",
    "ja": "特別,ノート,利用者,ファイル,プロジェクト",
    "ko": "특수,토론,사용자,위키백과,파일,틀,도움말,분류,포털",
    "nl": "speciaal,overleg,gebruiker,bestand,sjabloon,categorie,portaal",
    "pl": "specjalna,dyskusja,wikipedysta,plik,szablon,pomoc,kategoria",
    "pt": "discussão,usuário,usuário(a),ficheiro,arquivo,predefinição,ajuda",
    "ru": "служебная,обсуждение,участник,википедия,файл,шаблон,справка,категория,портал,проект",
    "sv": "användare,fil,mall,hjälp",
    "tr": "özel,tartışma,kullanıcı,vikipedi,dosya,şablon,yardım",
    "uk": "спеціальна,обговорення,користувач,вікіпедія,довідка,категорія",
    "vi": "đặc biệt,thảo luận,thành viên,tập tin,bản mẫu,trợ giúp,thể loại",
    "zh": "特殊,讨论,用户,维基百科,文件,模板,帮助,分类",
}
_NAMESPACES = frozenset(",".join(_NAMESPACES_BY_LANGUAGE.values()).split(","))
_HOST = re.compile(r"(?:https?:)?//([\w.-]+(?::\d+)?)", re.IGNORECASE)
_QUERY_TITLE = re.compile(r"(?:^|&)title=([^&]+)")
_RELATIVE_PREFIX = re.compile(r"(?:\.\.?/)*(?:(?<=\.\./)(?:A|wiki)/)?")


def namespace_of(title: str) -> str:
    """The namespace's name as the title writes it; empty for an article."""
    prefix, colon, rest = title.partition(":")
    # MediaWiki removes a space after a namespace, so "Book: A Memoir" is an article.
    if colon and not rest.startswith(" "):
        name = prefix.lower().removesuffix(" talk").removesuffix(" diskussion")
        if name in _NAMESPACES:
            return prefix
    return ""


def host_of(url: str) -> str:
    """The wiki's host, the same for its mobile site; empty for a relative address."""
    found = _HOST.match(url)
    return found[1].lower().replace(".m.wiki", ".wiki") if found else ""


def page_url(article_path: str, title: str) -> str:
    return article_path + quote(title.replace(" ", "_"), safe=";@$!*(),/~:")


def title_in(href: str, tooltip: str = "") -> str:
    """The title that an address names. A mirror renames files, so there the tooltip is better."""
    path, _, query = href.partition("#")[0].partition("?")
    if query and (named := _QUERY_TITLE.search(query)):
        return unquote_plus(named[1]).replace("_", " ")
    if host := _HOST.match(path):
        path = path[host.end() :]
    if path.startswith("/wiki/"):
        name = path[6:]
    elif tooltip:
        return tooltip
    elif path.startswith("/"):
        name = path.rpartition("/")[2]
    else:
        name = _RELATIVE_PREFIX.sub("", path, count=1).removesuffix(".html")
    return unquote(name).replace("_", " ")


def link_target(href: str, tooltip: str, site: str) -> tuple[str, str] | None:
    """The title and fragment of a link to an article of the site."""
    if "redlink=1" in href or href.startswith(("mailto:", "tel:", "geo:", "javascript:")):
        return None
    if "//" in href[:8] and host_of(href) != site:
        return None
    title = title_in(href, tooltip)
    if not title or namespace_of(title):
        return None
    return title, unquote(href.partition("#")[2])
