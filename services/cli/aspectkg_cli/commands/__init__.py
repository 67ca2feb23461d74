"""Every command, by its place in `--help`: its module in this package, and its summary.

A command is the module's function, or its `typer.Typer`, of that name. Only the module of the one
that is run is imported, so that the command line starts quickly.
"""

COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "Build and browse": {
        "build": ("build", "Add articles and their images. Run it again to finish or update."),
        "entities": ("query", "List the entities."),
        "aspects": ("query", "List an entity's aspects, with the images in and beneath each."),
        "images": ("query", "List the images of an entity, or of an aspect and those beneath it."),
        "search": ("query", "Find the images most like a text or a picture, across the graph."),
        "stats": ("query", "Count the entities, aspects and images."),
        "serve": ("serve", "Serve the web page and the API. Other commands then work through it."),
    },
    "Link text": {
        "link": ("link", "Say which aspect of an entity a text is about, with its pictures."),
        "annotate": ("link", "Find the entities in a text, each with its aspect and pictures."),
    },
    "Pictures": {
        "assign": ("curate", "Say which aspects of an entity new pictures show."),
        "correct": ("curate", "Hide or move the searched images that don't belong."),
        "review": ("upkeep", "Accept, reject or move an image. This outlives every rebuild."),
        "similarity": ("similarity", "Score how alike two pictures are, or each pair in a table."),
        "similar": ("similarity", "List the images most like a stored one, and what they share."),
        "detect": ("objects", "Find, import or export the objects in pictures."),
        "objects": ("objects", "List categories, an image's objects, or what is related to one."),
        "embed": ("embed", "Write a folder's pictures as the arrays `files` and `vectors`."),
    },
    "Collections": {
        "load": ("collection", "Add or update a collection's records, photographs and values."),
        "classify": ("classify", "Choose each record's value from its description, and say why."),
        "attributes": ("collection", "List records' values, and predictions with their evidence."),
        "decide": ("collection", "Accept or reject a predicted value."),
    },
    "Research": {
        "train": ("train", "Fit a model, and adopt it if it wins on held-back examples."),
        "evaluate": ("train", "Score a model beside its paper's method and other baselines."),
        "export": ("export", "Write the graph as a data set, RDF or a table."),
    },
    "Upkeep": {
        "jobs": ("jobs", "List jobs or one's items, or follow, cancel or retry one."),
        "check": ("upkeep", "Verify metadata, vectors and files against each other."),
        "remove": ("upkeep", "Delete an entity, or take one image down."),
        "index": ("upkeep", "Prepare every entity for linking now, and not at its first use."),
        "reembed": ("upkeep", "Change the graph's image model, and embed its images again."),
        "backup": ("backup", "Copy the graph to a folder, which is then a graph itself."),
        "restore": (
            "backup",
            "Copy a backup, or any graph's folder, to an empty folder or cluster.",
        ),
        "keys": ("keys", "Add, list and revoke API keys."),
        "models": ("models", "Fetch and try every model, so that later work needs no network."),
        "run": ("run", "Run one process of a cluster."),
    },
}
