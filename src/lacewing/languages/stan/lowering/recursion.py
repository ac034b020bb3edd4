from lacewing.languages.stan.lowering.usage import functions_called


def is_recursive(function):
    return function in functions_called(function.body)


def call(frame, site, *rest):
    raise site.error("recursion")
