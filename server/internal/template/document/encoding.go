package document

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/belay-run/belay/server/internal/template"
)

// decodeText returns source as UTF-8 with no byte-order mark and \n line ends.
func decodeText(file string, source []byte) (string, *template.Diagnostic) {
	text := string(source)
	if order := utf16Order(source); order != nil {
		text = decodeUTF16(source, order)
	}
	text = strings.TrimPrefix(text, "\uFEFF")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")

	if utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		return text, nil
	}
	offset := 0
	for {
		r, size := utf8.DecodeRuneInString(text[offset:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	at := positionOf(text, offset)
	return "", new(template.Place{File: file, Line: int(at.line), Column: int(at.column)}.Errorf(
		"this is not UTF-8 or UTF-16 text. Save the file as UTF-8."))
}

// utf16Order goes by the byte-order mark or, as a document starts with an ASCII
// character, by the zero byte beside that. It is nil for other encodings.
func utf16Order(source []byte) binary.ByteOrder {
	switch {
	case len(source) < 2:
		return nil
	case bytes.HasPrefix(source, []byte{0xFE, 0xFF}) || source[0] == 0:
		return binary.BigEndian
	case bytes.HasPrefix(source, []byte{0xFF, 0xFE}) || source[1] == 0:
		return binary.LittleEndian
	}
	return nil
}

// decodeUTF16 stops at the first fault and leaves an invalid byte there.
func decodeUTF16(source []byte, order binary.ByteOrder) string {
	text := make([]byte, 0, len(source)/2)
	for len(source) >= 2 {
		r, size := rune(order.Uint16(source)), 2
		if utf16.IsSurrogate(r) {
			if len(source) < 4 {
				break
			}
			if r, size = utf16.DecodeRune(r, rune(order.Uint16(source[2:]))), 4; r == utf8.RuneError {
				break
			}
		}
		text, source = utf8.AppendRune(text, r), source[size:]
	}
	if len(source) > 0 {
		text = append(text, 0xFF)
	}
	return string(text)
}

func positionOf(text string, offset int) position {
	before := text[:min(offset, len(text))]
	lineStart := strings.LastIndexByte(before, '\n') + 1
	return position{int32(strings.Count(before, "\n") + 1), int32(utf8.RuneCountInString(before[lineStart:]) + 1)}
}
