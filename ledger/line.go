package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"strconv"
)

// The fixed parts of a line, in order. All that comes before hashKey is the
// line's body, which its hash covers.
const (
	versionKey = `{"v":`
	seqKey     = versionKey + `1,"seq":`
	timeKey    = `,"time":"`
	typeKey    = `","type":"`
	dataKey    = `","data":`
	hashKey    = `,"hash":"`
	lineEnd    = "\"}\n"

	timeLayout = "2006-01-02T15:04:05.000000Z"
	hashLen    = 2 * sha256.Size
	trailerLen = len(hashKey) + hashLen + len(lineEnd)
	maxSeqLen  = 20
	// lineOverhead bounds the length of a line without its type and data.
	lineOverhead = len(seqKey+timeKey+timeLayout+typeKey+dataKey) + maxSeqLen + trailerLen
)

// Head is where a log ends: the Seq and Hash of its last record.
type Head struct {
	Seq  uint64
	Hash string
}

// EmptyHead returns the head of an empty log. It differs for each run and log, so a
// record verifies only in the place where it was written.
func EmptyHead(run string, log Log) Head {
	sum := sha256.Sum256([]byte("muster-ledger/" + run + "/" + string(log)))
	return Head{Hash: hex.EncodeToString(sum[:])}
}

// Head returns the head of a log that ends in r.
func (r Record) Head() Head { return Head{Seq: r.Seq, Hash: r.Hash} }

// Verify returns [ErrCorrupt] unless r is intact and directly follows h.
func (h Head) Verify(r Record) error {
	body := appendBody(make([]byte, 0, lineOverhead+len(r.Type)+len(r.Data)), r)
	return newChain().verify(h, r, body)
}

func appendBody(line []byte, r Record) []byte {
	line = strconv.AppendUint(append(line, seqKey...), r.Seq, 10)
	line = r.Time.UTC().AppendFormat(append(line, timeKey...), timeLayout)
	line = append(append(line, typeKey...), r.Type...)
	return append(append(line, dataKey...), r.Data...)
}

// chain hashes and parses lines, reusing its buffers from one to the next.
type chain struct {
	digest hash.Hash
	raw    [sha256.Size]byte
	text   [hashLen]byte
	// types holds recent type names by their length, to save an allocation a line.
	types [32]string
}

func newChain() *chain { return &chain{digest: sha256.New()} }

// link returns the hash of a body that follows prev. It is valid until the next call.
func (c *chain) link(prev Head, body []byte) []byte {
	c.digest.Reset()
	c.digest.Write(c.text[:copy(c.text[:], prev.Hash)])
	c.digest.Write(body)
	hex.Encode(c.text[:], c.digest.Sum(c.raw[:0]))
	return c.text[:]
}

func (c *chain) verify(prev Head, r Record, body []byte) error {
	if r.Seq != prev.Seq+1 {
		return fmt.Errorf("%w: record %d stands where record %d belongs", ErrCorrupt, r.Seq, prev.Seq+1)
	}
	if string(c.link(prev, body)) != r.Hash {
		return fmt.Errorf("%w: record %d does not match its hash, so it was changed or comes from another log or run", ErrCorrupt, r.Seq)
	}
	return nil
}

// seal appends r's line to lines. It gives r its hash, and points r.Data into the line.
func (c *chain) seal(lines []byte, prev Head, r *Record) []byte {
	start := len(lines)
	lines = appendBody(lines, *r)
	end := len(lines)
	r.Data = lines[end-len(r.Data) : end : end]
	r.Hash = string(c.link(prev, lines[start:]))
	return append(append(append(lines, hashKey...), r.Hash...), lineEnd...)
}

// next parses and verifies the line, newline included, that follows prev.
func (c *chain) next(prev Head, line []byte) (Record, error) {
	r, err := c.parse(line)
	if err != nil {
		return Record{}, err
	}
	return r, c.verify(prev, r, line[:len(line)-trailerLen])
}

// parse splits a line into its fields, by position. Data is not parsed: it was
// valid when it was hashed.
func (c *chain) parse(line []byte) (r Record, err error) {
	bodyLen := len(line) - trailerLen
	if bodyLen < 0 || !bytes.HasPrefix(line[bodyLen:], []byte(hashKey)) || !bytes.HasSuffix(line, []byte(lineEnd)) {
		return Record{}, malformed(line)
	}
	rest, ok := bytes.CutPrefix(line[:bodyLen:bodyLen], []byte(seqKey))
	field := func(end string) []byte {
		value := rest[:max(bytes.IndexByte(rest, end[0]), 0)]
		var ended bool
		rest, ended = bytes.CutPrefix(rest[len(value):], []byte(end))
		ok = ok && ended
		return value
	}
	seq := field(timeKey)
	stamp := field(typeKey)
	name := field(dataKey)
	r.Seq, err = strconv.ParseUint(string(seq), 10, 64)
	if !ok || err != nil || r.Time.UnmarshalText(stamp) != nil {
		return Record{}, malformed(line)
	}
	known := &c.types[len(name)%len(c.types)]
	if *known != string(name) {
		*known = string(name)
	}
	r.Type = *known
	r.Data = rest
	r.Hash = string(line[bodyLen+len(hashKey):][:hashLen])
	return r, nil
}

func malformed(line []byte) error {
	var header struct {
		Version int `json:"v"`
	}
	if json.Unmarshal(line, &header) == nil && header.Version > 1 {
		return fmt.Errorf("%w, or newer than this build: a record has format version %d, so upgrade Muster", ErrCorrupt, header.Version)
	}
	return fmt.Errorf("%w: the line is not a record", ErrCorrupt)
}

// checkTorn judges the bytes after a log's last newline. A crash leaves part of
// a line there. It never leaves a whole record followed by something else.
func checkTorn(rest []byte) error {
	if !bytes.HasPrefix(rest, []byte(versionKey)) {
		return nil
	}
	var whole json.RawMessage
	if json.NewDecoder(bytes.NewReader(rest)).Decode(&whole) == nil && len(whole) < len(rest) {
		return fmt.Errorf("%w: the last record does not end in a newline", ErrCorrupt)
	}
	return nil
}
