package config

import (
	"strings"
	"testing"
)

func TestParseByteCount(t *testing.T) {
	valid := map[string]int64{"4096": 4096, "1e6": 1e6, "12b": 12, "1.5 GiB": 3 << 29, "2kB": 2000, "3tb": 3e12}
	for text, expected := range valid {
		if actual, isValid := parseByteCount(text); !isValid || actual != expected {
			t.Errorf("parseByteCount(%q) = %d, %v; expected %d", text, actual, isValid, expected)
		}
	}
	for _, text := range []string{"0", "-1", "8G", "1,5GB", "NaN", "1e30", "GB", "1 cubit"} {
		if actual, isValid := parseByteCount(text); isValid {
			t.Errorf("parseByteCount(%q) = %d; expected an invalid value", text, actual)
		}
	}
}

func TestOptionsOverrideEnvironment(t *testing.T) {
	t.Setenv("SKEIN_THREADS", "3")
	t.Setenv("SKEIN_RANKS", "2")
	t.Setenv("CELERITY_HORIZON_STEP", "5")
	s, err := Read(Set("SKEIN_RANKS", "4"))
	if err != nil || s.ThreadCount != 3 || s.RankCount != 4 || s.Horizons.Step != 5 {
		t.Errorf("settings = %+v, error = %v", s, err)
	}
}

func TestErrorListsEveryInvalidValue(t *testing.T) {
	t.Setenv("SKEIN_THREADS", "0")
	_, err := Read(Set("SKEIN_DEVICE_WEIGHTS", "1,cpu=2"), Set("SKEIN_THREAD_PINNING", "from:1,2"))
	for _, name := range []string{"SKEIN_THREADS", "SKEIN_DEVICE_WEIGHTS", "SKEIN_THREAD_PINNING"} {
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("error %v does not name %s", err, name)
		}
	}
}
