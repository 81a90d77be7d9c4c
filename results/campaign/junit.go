package campaign

import (
	"encoding/xml"
	"fmt"
	"strings"
)

type junitTotals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuite struct {
	junitTotals
	Skipped int         `xml:"skipped,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
}

// JUnit gives a suite for each cell and a case for each check. A time-out is an error, and what is unsupported
// or not run is skipped.
func (d Document) JUnit() ([]byte, error) {
	root := struct {
		XMLName xml.Name `xml:"testsuites"`
		junitTotals
		Suites []junitSuite `xml:"testsuite"`
	}{junitTotals: junitTotals{Name: "moeval campaign", Time: junitTime(d.WallSeconds)}}
	for _, cell := range d.Cells {
		suite := cell.suite()
		root.Tests += suite.Tests
		root.Failures += suite.Failures
		root.Errors += suite.Errors
		root.Suites = append(root.Suites, suite)
	}
	text, err := xml.MarshalIndent(root, "", "  ")
	return []byte(xml.Header + string(text) + "\n"), err
}

func (c Cell) suite() junitSuite {
	suite, seconds := junitSuite{junitTotals: junitTotals{Name: c.ID}}, 0.0
	var missing []string
	for _, block := range c.Blocks {
		seconds += block.Seconds
		for _, check := range block.Checks {
			test := junitCase{Name: block.Label() + "/" + check.Name, Class: c.ID, Time: junitTime(check.Seconds)}
			switch check.Outcome {
			case Fail:
				test.Failure = &junitMessage{check.Detail, string(Fail)}
				suite.Failures++
			case Timeout:
				test.Error = &junitMessage{check.Detail, string(Timeout)}
				suite.Errors++
			case Unsupported, NotRun:
				test.Skipped = &junitMessage{Message: check.Outcome.Words() + ": " + check.Detail}
				suite.Skipped++
				if check.Required {
					missing = append(missing, test.Name)
				}
			}
			suite.Cases = append(suite.Cases, test)
		}
	}
	// CI systems show skipped cases as green, and this cell has not passed.
	if c.Outcome == Unsupported || c.Outcome == NotRun {
		failure := &junitMessage{"required evidence is missing: " + strings.Join(missing, ", "), string(c.Outcome)}
		suite.Cases = append(suite.Cases, junitCase{
			Name: "required evidence", Class: c.ID, Time: junitTime(0), Failure: failure,
		})
		suite.Failures++
	}
	suite.Tests, suite.Time = len(suite.Cases), junitTime(seconds)
	return suite
}

func junitTime(seconds float64) string { return fmt.Sprintf("%.3f", seconds) }
