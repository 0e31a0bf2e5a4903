# Turns the output of a Go test binary under -test.v=test2json into what it prints
# without -v: a test's log comes only if it fails, under its result and its parent's.

function parent(name) {
	while (sub(/\/[^\/]*$/, "", name))
		if (name in running)
			return name
	return ""
}

function indented(text) {
	gsub(/\n/, "\n    ", text)
	return "    " substr(text, 1, length(text) - 4)
}

function result(line, name, failed,    above) {
	above = parent(name)
	if (failed && above != "")
		held[above] = held[above] indented(line "\n" held[name])
	else if (failed)
		printf "%s\n%s", line, held[name]
	delete held[name]
	delete running[name]
	current = above
}

function text(line, end) {
	logging = current != "" && (line ~ /^    [^ ]+:[0-9]+: / || logging && line ~ /^        /)
	if (logging)
		held[current] = held[current] line end
	else
		printf "%s%s", line, end
}

{
	gsub(/[\016\017]/, "")
	at = index($0, "\026")
	if (at == 0) {
		text($0, "\n")
		next
	}
	if (at > 1)
		text(substr($0, 1, at - 1), "")
	$0 = substr($0, at + 1)
	logging = 0
	if ($1 == "===") {
		current = $3
		if ($2 == "RUN")
			running[$3] = 1
	} else if ($1 == "---")
		result($0, $3, $2 == "FAIL:")
	else
		print
}
