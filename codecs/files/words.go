package files

import (
	"slices"
	"strings"
	"unicode"
)

// columnWords are the words of which the names of id columns are made, in the singular. They only make a line suspect:
// which column is which is never taken from them.
var columnWords = setOf(actorColumns, objectColumns, strings.Fields(`
	id uid uuid guid pk fk key ref uri url did acct handle login email name username nickname screenname address
	member profile customer client owner creator writer reader viewer voter sender recipient receiver requester requestee
	requestor addressee initiator subject publisher channel page people friend friendship contact connection fan leader
	follow followable blockee block blockable blacklist ignore ignored ignorer ignoree mute mutee like liked likee likeable
	favorite favourite favorited favourited fav subscribe subscribed subscribee subscription watcher watched watching
	status tweet toot note article story photo image video media movie song track product comment content entity thread
	node vertex edge start end head tail left right parent child ego alter origin dest dst tgt src inv outv in out
	first second other by of who whom screen display column col field var unnamed value
	usuario usuário utilisateur utente benutzer nutzer gebruiker seguidor seguido abonné abonne abonnement suivi folger
	gefolgter volger origen destino origem quelle ziel cible von nach wer wem wen пользователь подписчик 用户 关注者 粉丝 ユーザー フォロワー`))

func setOf(lists ...[]string) map[string]bool {
	set := map[string]bool{}
	for _, word := range slices.Concat(lists...) {
		set[word] = true
	}
	return set
}

// words splits a name at punctuation, digits and the humps of camel case, and spells the parts in lower case.
func words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

// isColumnWord also knows plurals, and two words that are written as one, such as userid.
func isColumnWord(word string) bool {
	known := func(word string) bool {
		return columnWords[word] || len(word) > 3 && columnWords[strings.TrimSuffix(word, "s")]
	}
	for i := 2; i <= len(word)-2 && len(word) > 5; i++ {
		if columnWords[word[:i]] && known(word[i:]) {
			return true
		}
	}
	return known(word)
}

func hasColumnWord(cell string) bool {
	return !strings.ContainsFunc(cell, unicode.IsDigit) && slices.ContainsFunc(words(cell), isColumnWord)
}

// namesID reports whether a cell is a name such as movie_id, movieId or id_film.
func namesID(cell string) bool {
	parts := words(cell)
	if len(parts) < 2 || address.MatchString(cell) || len(digits.FindAllString(cell, 2)) > 1 {
		return false
	}
	return parts[0] == "id" && !digits.MatchString(cell) || slices.Contains([]string{"id", "ids", "uuid"}, parts[len(parts)-1])
}

// isColumnName reports whether a cell names an id, or has nothing but column words and single letters. With a number, as
// in user42, it is taken for an id.
func isColumnName(cell string) bool {
	if cell == "" || unicode.IsDigit(rune(cell[0])) || strings.Contains(cell, "/") {
		return false
	}
	if namesID(cell) {
		return true
	}
	return hasColumnWord(cell) && !address.MatchString(cell) && all(words(cell), func(word string) bool { return len(word) == 1 || isColumnWord(word) })
}
