package task

import "slices"

// Unclosed takes one model's replies to chats whose template is unknown. If most of those that show it close
// a thinking that they never opened, the template opens it, and Unclosed returns the places of the replies
// that never close it.
func Unclosed(replies []Reply) (places []int) {
	closedAlone, others := 0, 0
	for place, reply := range replies {
		has := func(side int) bool {
			return slices.ContainsFunc(thinkingTags, func(tags [2]string) bool {
				return lastTag(reply.Text, tags[side]) >= 0
			})
		}
		switch {
		case has(0):
			others++
		case has(1):
			closedAlone++
		default:
			places = append(places, place)
			if !reply.Truncated { // one that was cut off shows nothing
				others++
			}
		}
	}
	if closedAlone <= others {
		return nil
	}
	return places
}
