package tier

// GobEncode lets a value that holds an amount pass through encoding/gob, which
// sees no unexported field.
func (u USD) GobEncode() ([]byte, error) { return u.MarshalJSON() }

// GobDecode reads what [USD.GobEncode] wrote.
func (u *USD) GobDecode(data []byte) error { return u.UnmarshalJSON(data) }
