"""Files in other people's formats: tables, JSON Lines, thesauri, COCO and judging sheets."""
