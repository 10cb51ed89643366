package document

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// DecodeText returns the content of a file in UTF-8 or UTF-16, which PowerShell's redirection writes, as UTF-8.
// It drops a byte-order mark and keeps the line ends. An error is a [Diagnostic] at the first character that is not text.
func DecodeText(file string, source []byte) (string, error) {
	text, problem := decodeText(file, source)
	if problem != nil {
		return "", *problem
	}
	return text, nil
}

func decodeText(file string, source []byte) (string, *Diagnostic) {
	text, whole := decodePrefix(source)
	text, _, hasZero := strings.Cut(strings.TrimPrefix(text, "\uFEFF"), "\x00")
	if whole && !hasZero {
		return text, nil
	}
	text = withUnixLineEnds(text)
	at := positionOf(text, len(text))
	place := Place{File: file, Line: int(at.line), Column: int(at.column)}
	return "", new(place.Errorf("this is not UTF-8 or UTF-16 text. Save the file as UTF-8."))
}

// decodePrefix decodes source up to its first fault, and reports whether it has none.
func decodePrefix(source []byte) (text string, whole bool) {
	charset := encodingOf(source)
	if charset == unicode.UTF8 && utf8.Valid(source) {
		return string(source), true // the usual case needs only this one copy
	}
	// A decoder never fails: it puts U+FFFD for a fault, which would pass for text. Encoding the result again shows where.
	decoded, _ := charset.NewDecoder().Bytes(source)
	encoded, _ := charset.NewEncoder().Bytes(decoded)
	if bytes.Equal(encoded, source) {
		return string(decoded), true
	}
	same := 0
	for same < min(len(source), len(encoded)) && source[same] == encoded[same] {
		same++
	}
	decoded, _ = charset.NewDecoder().Bytes(source[:same])
	return strings.TrimSuffix(string(decoded), "\uFFFD"), false // the fault may start with the same byte as U+FFFD
}

// encodingOf goes by the byte-order mark or, as a document starts with an ASCII character, by the zero byte beside that.
func encodingOf(source []byte) encoding.Encoding {
	switch {
	case len(source) < 2:
		return unicode.UTF8
	case bytes.HasPrefix(source, []byte{0xFE, 0xFF}) || source[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(source, []byte{0xFF, 0xFE}) || source[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return unicode.UTF8
}

func withUnixLineEnds(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func positionOf(text string, offset int) position {
	before := text[:min(offset, len(text))]
	lineStart := strings.LastIndexByte(before, '\n') + 1
	return position{int32(strings.Count(before, "\n") + 1), int32(utf8.RuneCountInString(before[lineStart:]) + 1)}
}
