"""The headings under which the big Wikipedias put references and further links."""

import re
from typing import Literal

from aspectkg.names import fold

# For each language: names of nothing but appendices, then names that content can have too.
_NAMES = {
    "en": (
        "references,reference,see also,external links,external link,further reading,footnotes,"
        "endnotes,works cited,cited works,cited sources,sources cited,literature cited,"
        "explanatory notes,informational notes,explanatory footnotes,general references,"
        "cited references,general sources,related articles,related pages,other websites,"
        "additional reading,suggested reading,recommended reading,further readings,"
        "external sources",
        "notes,note,sources,source,citations,bibliography,literature,links,general,resources,"
        "primary sources,secondary sources,other sources,selected bibliography,select bibliography,"
        "further information,attribution",
    ),
    "ar": ("مراجع,المراجع,انظر أيضا,انظر أيضًا,انظر أيضاً,وصلات خارجية,روابط خارجية,هوامش,الهوامش,"
           "قراءة إضافية,طالع أيضا,طالع أيضًا", "مصادر,المصادر,ملاحظات"),
    "ca": ("referències,vegeu també,enllaços externs", "notes,bibliografia,fonts"),
    "cs": ("reference,odkazy,externí odkazy,související články", "literatura,poznámky,zdroje"),
    "da": ("referencer,se også,eksterne henvisninger,eksterne links", "noter,kilder,litteratur"),
    "de": (
        "einzelnachweise,weblinks,weblink,siehe auch,fußnoten,belege,nachweise,einzelbelege,"
        "referenzen,quellenangaben,weiterführende literatur",
        "literatur,quellen,quelle,anmerkungen,bibliografie,bibliographie,sekundärliteratur",
    ),
    "el": ("παραπομπές,δείτε επίσης,εξωτερικοί σύνδεσμοι", "σημειώσεις,πηγές,βιβλιογραφία"),
    "es": (
        "referencias,véase también,enlaces externos,lecturas adicionales,notas al pie",
        "notas,bibliografía,fuentes,citas",
    ),
    "fa": ("جستارهای وابسته,پیوند به بیرون,پانویس,برای مطالعه بیشتر", "منابع,یادداشت‌ها"),
    "fi": ("viitteet,katso myös,aiheesta muualla", "lähteet,kirjallisuutta,huomautukset"),
    "fr": (
        "références,référence,voir aussi,liens externes,lien externe,articles connexes,"
        "article connexe,annexes,pour approfondir,liens internes",
        "notes,sources,source,bibliographie",
    ),
    "he": ("הערות שוליים,ראו גם,קישורים חיצוניים,לקריאה נוספת", "ביאורים,מקורות"),
    "hi": ("सन्दर्भ,संदर्भ,इन्हें भी देखें,बाहरी कड़ियाँ", "टिप्पणी,स्रोत"),
    "hu": (
        "jegyzetek,további információk,kapcsolódó szócikkek,külső hivatkozások,lásd még",
        "források,irodalom,megjegyzések",
    ),
    "id": (
        "referensi,lihat pula,lihat juga,pranala luar,catatan kaki,bacaan lanjutan,daftar pustaka",
        "catatan,sumber,rujukan",
    ),
    "it": (
        "voci correlate,altri progetti,collegamenti esterni,riferimenti",
        "note,bibliografia,fonti,annotazioni",
    ),
    "ja": ("脚注,出典,参考文献,関連項目,外部リンク,注釈,関連文献,参考資料", "注,参照,文献"),
    "ko": (
        "각주,같이 보기,외부 링크,참고 문헌,참고 자료,바깥 고리,관련 항목,더 읽어보기,함께 보기,"
        "관련항목,더 보기,참고자료,참고문헌,참고 링크,외부링크,같이보기",
        "주석,출처,참고,참조,내용주",
    ),
    "nb": ("referanser,se også,eksterne lenker,fotnoter", "noter,kilder,litteratur"),
    "nl": (
        "referenties,zie ook,externe links,externe link,voetnoten",
        "bronnen,noten,literatuur,bibliografie",
    ),
    "pl": ("przypisy,zobacz też,linki zewnętrzne", "uwagi,bibliografia,literatura,źródła"),
    "pt": (
        "referências,ver também,veja também,ligações externas,links externos,leitura adicional",
        "notas,bibliografia,fontes",
    ),
    "ro": ("referințe,vezi și,legături externe,lectură suplimentară", "note,bibliografie"),
    "ru": (
        "примечания,см. также,ссылки,внешние ссылки,сноски",
        "литература,источники,комментарии,библиография",
    ),
    "sv": ("referenser,se även,externa länkar,fotnoter,vidare läsning", "noter,källor,litteratur"),
    "th": ("อ้างอิง,ดูเพิ่ม,แหล่งข้อมูลอื่น,เชิงอรรถ", "หมายเหตุ,บรรณานุกรม"),
    "tr": ("kaynakça,ayrıca bakınız,dış bağlantılar,dipnotlar", "notlar,kaynaklar"),
    "uk": ("примітки,див. також,посилання,виноски", "література,джерела,коментарі"),
    "vi": ("tham khảo,xem thêm,liên kết ngoài,chú thích,đọc thêm", "ghi chú,nguồn,thư mục"),
    "zh": (
        "参考文献,參考文獻,参考资料,參考資料,参考来源,參考來源,参见,參見,参看,參看,另见,另見,外部链接,"
        "外部連結,外部连接,外部鏈接,注释,註釋,注釋,脚注,腳註,註解,延伸阅读,延伸閱讀,扩展阅读,擴展閱讀,"
        "相关条目,相關條目,资料来源,資料來源",
        "来源,來源,参考,參考,引用,书目,書目,備注,文献,文獻,备注,備註",
    ),
}  # fmt: skip
LISTED_LANGUAGES = frozenset(_NAMES)
# Small wikis often keep a big one's headings, so every name counts in every language.
_CERTAIN = frozenset(fold(name) for names, _ in _NAMES.values() for name in names.split(","))
_POSSIBLE = frozenset(fold(name) for _, names in _NAMES.values() for name in names.split(","))
_CONJUNCTION = re.compile(r", (?:and )?| (?:and|und|et|y|e|en|i|och|og|и|та|및) |[/&・与與及和]")
_QUALIFIER = re.compile(r"\([^()]*\)$|:$")


def appendix_name(heading: str) -> Literal["certain", "possible", "no"]:
    """Also knows joined names, such as "Notes and references"."""
    parts = {part.strip() for part in _CONJUNCTION.split(_QUALIFIER.sub("", fold(heading)))}
    if parts - _CERTAIN - _POSSIBLE:
        return "no"
    return "certain" if parts & _CERTAIN else "possible"
