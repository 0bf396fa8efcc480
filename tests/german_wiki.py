"""A small German dump that holds the paper's example."""

from tests.helpers import dump, fillers, page

PRESS = "Die Zeitung druckt Artikel der Redaktion für Leser."
BUILDING = "Das Gebäude aus Stein trägt Dach und Mauer."

DUMP = dump(
    [
        page("Kolumne", "Eine '''Kolumne''' steht in der [[Zeitung]].[[Kategorie:Journalismus|K]]"),
        page("Säule", "Eine Säule aus Stein trägt ein Dach. [[kategorie: Stütze_(Bau)]]"),
        page("Glosse", "#WEITERLEITUNG [[Kolumne]]"),
        page("Bogen", "{{Begriffsklärung}} [[Kategorie:Journalismus]]"),
        page("Bogen (Architektur)", "Ein Bogen trägt eine Mauer. [[Kategorie:Stütze (Bau)]]"),
        page("Für", "Ein Wort. [[Kategorie:Journalismus]]"),
        page("Einsiedler", "Allein. [[Kategorie:Kreis A]] [[Kategorie:Geboren 1950]]"),
        page("Kategorie:Stütze (Bau)", "[[Kategorie:Bauwesen nach Bauteil]]", 14),
        page("Kategorie:Kreis A", "[[Kategorie:Kreis B]]", 14),
        page("Kategorie:Kreis B", "[[Kategorie:Kreis A]]", 14),
        *fillers("Journalismus", 11, PRESS),
        *fillers("Bauwesen nach Bauteil", 14, BUILDING),
        *fillers("Geboren 1950", 20, "Mensch."),
    ],
    "de",
    "Kategorie",
)
