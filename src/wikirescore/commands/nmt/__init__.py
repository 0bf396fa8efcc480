"""Neural translation systems, with and without knowledge graphs.

wikirescore nmt train --source train.fr --target train.en --out fr-en
wikirescore nmt translate fr-en test.fr --nbest 20 > test.nbest
"""
