<?php
/** If the admin wants it, an author whose comment would be withheld may think again before posting. */

namespace Tactful;

defined( 'ABSPATH' ) || exit;

const ANYWAY = 'tactful_anyway';

/** Returns whether a browser has sent the comment form, and so can show a page in answer. */
function is_from_the_form(): bool {
	$is_script = isset( $_SERVER['HTTP_X_REQUESTED_WITH'] ) || 'navigate' !== ( $_SERVER['HTTP_SEC_FETCH_MODE'] ?? 'navigate' );
	return 'wp-comments-post.php' === ( $GLOBALS['pagenow'] ?? '' ) && ! $is_script;
}

function warn_the_author( $approved, array $comment ) {
	static $is_asked = false; // Newer releases of WordPress run this filter twice.
	if ( $is_asked || ! setting( 'warns' ) || ! is_from_the_form() || isset( $_POST[ ANYWAY ] ) || ! awaits_tactful( $approved, $comment ) ) {
		return $approved;
	}
	$is_asked = true;
	try {
		$preview = call( '/preview', describe( wp_unslash( $comment ) ) );
	} catch ( Failure ) {
		return $approved;
	}
	if ( 'withhold' === $preview['action'] ) {
		wp_die( warning_page( $preview['explanation'], wp_unslash( $_POST ) ), 'Before you post', array( 'response' => 422 ) );
	}
	return $approved;
}

/** Returns the explanation, and a form that sends again all that the author has sent. */
function warning_page( string $explanation, array $sent ): string {
	// The usual escaping leaves entities alone, which would change the author's text.
	$escaped = fn( string $text ) => htmlspecialchars( $text, ENT_QUOTES | ENT_SUBSTITUTE, get_bloginfo( 'charset' ) );
	$labels  = array( 'author' => 'Name', 'url' => 'Website' );
	ob_start();
	?>
	<h1>Before you post</h1>
	<p><?php echo esc_html( $explanation ); ?></p>
	<form method="post" action="<?php echo esc_url( site_url( '/wp-comments-post.php' ) ); ?>">
		<?php
		foreach ( array_filter( explode( '&', http_build_query( $sent, '', '&' ) ) ) as $pair ) {
			[ $name, $value ] = array_map( 'urldecode', explode( '=', $pair, 2 ) );
			if ( 'comment' === $name ) {
				printf( '<p><label for="comment">Comment</label><br><textarea id="comment" name="comment" rows="8" style="width:100%%;box-sizing:border-box;font:inherit" required>%s</textarea></p>', $escaped( $value ) );
			} elseif ( isset( $labels[ $name ] ) && '' !== $value ) {
				printf( '<p><label for="%1$s">%2$s</label><br><input id="%1$s" name="%1$s" value="%3$s" style="font:inherit"></p>', $name, $labels[ $name ], $escaped( $value ) );
			} else {
				printf( '<input type="hidden" name="%s" value="%s">', $escaped( $name ), $escaped( $value ) );
			}
		}
		?>
		<p><button class="button button-large">Post the edited comment</button>
			<button class="button button-large" name="<?php echo ANYWAY; ?>" value="1">Post anyway</button></p>
	</form>
	<?php
	return ob_get_clean();
}

add_filter( 'pre_comment_approved', __NAMESPACE__ . '\warn_the_author', 998, 2 );
