package protect

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// rustItem is an item with its attributes.
type rustItem struct {
	span
	text, mask string
}

const rustAttributes = `^(?:#\[[^\n]*?\]\s*|#\[[^\]]*\]\s*)*`

var (
	rustTest      = regexp.MustCompile(`^#!\[cfg\(test\)|` + rustAttributes + `#\[\s*(?:cfg\s*\(\s*(?:all\s*\((?:[^\]()]*,)?\s*)?test\b|(?:\w+::)*(?:test|rstest|test_case|quickcheck)\b)|^(?:proptest|quickcheck)!`)
	rustHeader    = regexp.MustCompile(rustAttributes + `(?:pub(?:\([\w :]+\))?\s+)?([^{;]*)`)
	rustGroup     = regexp.MustCompile(`^(mod|impl)\b`)
	rustOutOfLine = regexp.MustCompile(`^mod (\w+)$`)
	rustSelects   = regexp.MustCompile(`#!?\[\s*(cfg|path)\b[^\]]*\]`)
)

func rustItems(text string) []rustItem {
	var items []rustItem
	mask := maskRust(text)
	start := 0
	depth := 0
	for i := range len(mask) {
		depth += nest(mask[i])
		if start == i && isSpace(mask[i]) {
			start++
			continue
		}
		ends := mask[i] == ';' || mask[i] == ']' && strings.HasPrefix(mask[start:], "#![") ||
			mask[i] == '}' && !strings.HasPrefix(strings.TrimLeft(mask[i+1:], " \t\r\n"), ";")
		if ends && depth == 0 || i == len(mask)-1 {
			items = append(items, rustItem{span{start, i + 1}, text[start : i+1], mask[start : i+1]})
			start = i + 1
		}
	}
	return items
}

func (it rustItem) isTest() bool { return rustTest.MatchString(it.mask) }

// header is what the item declares, without attributes or visibility.
func (it rustItem) header() string {
	return strings.Join(strings.Fields(rustHeader.FindStringSubmatch(it.mask)[1]), " ")
}

// body returns the inside of an inline module or an impl, as offsets in the item.
func (it rustItem) body() (span, bool) {
	open := len(rustHeader.FindString(it.mask))
	ok := rustGroup.MatchString(it.header()) && strings.HasPrefix(it.mask[open:], "{") && strings.HasSuffix(it.mask, "}")
	return span{open + 1, len(it.mask) - 1}, ok
}

// selectors are the attributes that decide what the item compiles.
func (it rustItem) selectors() string {
	return strings.Join(rustSelects.FindAllString(it.text[:len(rustHeader.FindString(it.mask))], -1), "")
}

// maxRustDepth bounds the nesting of modules that is looked into.
const maxRustDepth = 8

// rustTests returns the tests in a text, and what is left of it.
func rustTests(text string, depth int) (tests, rest string) {
	var spans []span
	var with []string
	for _, it := range rustItems(text) {
		if it.isTest() {
			tests += it.text + "\n"
			spans = append(spans, it.span)
			with = append(with, "")
		} else if body, ok := it.body(); ok && depth < maxRustDepth {
			inner, left := rustTests(it.text[body.start:body.end], depth+1)
			if inner != "" {
				tests += it.selectors() + inner
				spans = append(spans, it.span)
				with = append(with, it.text[:body.start]+left+"}")
			}
		}
	}
	return tests, replace(text, spans, with)
}

// mixRust returns code with the tests of judges in place of its own, module by module.
func mixRust(code, judges string, depth int) string {
	theirs := rustItems(judges)
	take := func(it rustItem) (rustItem, bool) {
		header := it.header()
		i := slices.IndexFunc(theirs, func(other rustItem) bool { return other.isTest() == it.isTest() && other.header() == header })
		if i < 0 {
			return rustItem{}, false
		}
		found := theirs[i]
		theirs = slices.Delete(theirs, i, i+1)
		return found, true
	}
	inside := func(it rustItem) string {
		if it.text == "" {
			return ""
		}
		if body, ok := it.body(); ok {
			return it.text[body.start:body.end]
		}
		return ""
	}
	var spans []span
	var with []string
	for _, it := range rustItems(code) {
		if it.isTest() {
			same, ok := take(it)
			if !ok {
				// Its comments and the blank lines before it go with it.
				it.start = len(strings.TrimRight(maskRust(code[:it.start]), " \t\r\n"))
			}
			spans = append(spans, it.span)
			with = append(with, same.text)
		} else if body, ok := it.body(); ok && depth < maxRustDepth {
			same, _ := take(it)
			head := it.text[:body.start]
			if tests, _ := rustTests(inside(same), depth+1); tests != "" && same.selectors() != it.selectors() {
				head = same.selectors() + rustSelects.ReplaceAllString(head, "")
			}
			spans = append(spans, it.span)
			with = append(with, head+mixRust(inside(it), inside(same), depth+1)+"}")
		}
	}
	mixed := replace(code, spans, with)
	for _, it := range theirs {
		if it.isTest() {
			mixed += "\n" + it.text + "\n"
		} else if tests, _ := rustTests(inside(it), depth+1); tests != "" && strings.HasPrefix(it.header(), "mod ") {
			mixed += "\n" + it.header() + " {\n" + tests + "}\n"
		}
	}
	return mixed
}

// splitRust never takes the judges' product code, even for a file that code
// lacks: their tests would pass on it, and say nothing of the change.
func splitRust(f *file) splice {
	if f.rustMoves()[f.Path] {
		return splice{}
	}
	ofCode, codeRest := rustTests(f.codeText(), 0)
	ofJudges, judgesRest := rustTests(f.judgesText(), 0)
	text := f.codeText()
	if !sameWords(ofCode, ofJudges) {
		text = mixRust(text, f.judgesText(), 0)
	}
	text, modules := f.restoreModules(text, ofJudges != "")
	text = mixDoctests(text, f.judgesText())
	if text == f.codeText() && sameWords(doctestText(f.codeText()), doctestText(f.judgesText())) {
		return splice{}
	}
	return splice{
		kind: Test, ofCode: ofCode + doctestText(codeRest), ofJudges: modules + ofJudges + doctestText(judgesRest), text: text, spliced: true,
		codeDiffers: !sameWords(withoutComments(codeRest, maskRust(codeRest)), withoutComments(judgesRest, maskRust(judgesRest))) || !f.inBoth(),
	}
}

// restoreModules puts back each `mod name;` that leads to tests in the judges'
// tree, and that text drops or redirects. It returns those lines too.
func (f *file) restoreModules(text string, hasTests bool) (mixed, restored string) {
	theirs := rustItems(f.judgesText())
	for _, it := range theirs {
		header := it.header()
		name := rustOutOfLine.FindStringSubmatch(header)
		if name == nil || it.isTest() {
			continue
		}
		own := rustItems(text)
		i := slices.IndexFunc(own, func(other rustItem) bool { return other.header() == header })
		if i >= 0 && own[i].selectors() == it.selectors() || !f.leadsToTests(f.Path, name[1], 0) {
			continue
		}
		if slices.ContainsFunc(own, func(o rustItem) bool { return o.header() == header && o.selectors() == it.selectors() }) {
			continue
		}
		restored += it.text + "\n"
		if i >= 0 {
			text = replace(text, []span{own[i].span}, []string{it.text})
		} else {
			text += "\n" + it.text + "\n"
		}
	}
	// An inner attribute can leave the whole file out, with its tests.
	for _, it := range slices.Backward(rustItems(text)) {
		if hasTests && strings.HasPrefix(it.text, "#![") && rustSelects.MatchString(it.text) && !strings.Contains(f.judgesText(), it.text) {
			text = replace(text, []span{it.span}, nil)
		}
	}
	return text, restored
}

// leadsToTests reports whether a module that parent declares has tests in the judges' tree.
func (f *file) leadsToTests(parent, name string, depth int) bool {
	for _, dir := range []string{path.Dir(parent), strings.TrimSuffix(parent, ".rs")} {
		for _, file := range []string{path.Join(dir, name+".rs"), path.Join(dir, name, "mod.rs")} {
			text, ok := f.judges.read(file)
			if !ok || f.rustMoves()[file] {
				continue
			}
			if tests, _ := rustTests(text, 0); tests != "" {
				return true
			}
			for _, it := range rustItems(text) {
				if m := rustOutOfLine.FindStringSubmatch(it.header()); m != nil && depth < maxRustDepth && f.leadsToTests(file, m[1], depth+1) {
					return true
				}
			}
		}
	}
	return false
}

// rustMoves returns both paths of each file that was renamed with its tests unchanged.
func (c *comparison) rustMoves() map[string]bool {
	if c.movedRust != nil {
		return c.movedRust
	}
	c.movedRust = map[string]bool{}
	byTests := map[string][]*file{}
	for _, f := range c.files {
		if path.Ext(f.Path) == ".rs" && !f.inBoth() && kindByName(f.Path) == "" {
			text := f.codeText() + f.judgesText()
			tests, rest := rustTests(text, 0)
			words := strings.Join(strings.Fields(tests+doctestText(rest)), " ")
			byTests[words] = append(byTests[words], f)
		}
	}
	for tests, files := range byTests {
		if tests != "" && len(files) == 2 && files[0].inCode() != files[1].inCode() {
			c.movedRust[files[0].Path] = true
			c.movedRust[files[1].Path] = true
		}
	}
	return c.movedRust
}

// isRustHelper reports whether each version of the file is compiled only for tests.
func (f *file) isRustHelper() bool {
	if path.Ext(f.Path) != ".rs" {
		return false
	}
	module := strings.TrimSuffix(strings.TrimSuffix(f.Path, ".rs"), "/mod")
	dir := path.Dir(module)
	forTests := func(s side) bool {
		return slices.ContainsFunc([]string{dir + ".rs", dir + "/mod.rs", dir + "/lib.rs", dir + "/main.rs"}, func(parent string) bool {
			text, _ := s.read(parent)
			return strings.Contains(text, "mod "+path.Base(module)+";") &&
				slices.ContainsFunc(rustItems(text), func(it rustItem) bool { return it.isTest() && it.header() == "mod "+path.Base(module) })
		})
	}
	return (!f.inJudges() || forTests(f.judges)) && (!f.inCode() || forTests(f.code))
}
